# Each edge gets a virtual host, and a user with no tags who may do anything in it.
service: rabbitmq
port: 5672
provides: [messaging, rabbitmq]
function: its message queues
params: []

outputs:
  type: rabbitmq
  vhost: "{{ name }}"
  url: "amqp://{{ user }}:{{ password }}@{{ host }}:{{ port }}/{{ name }}"

env:
  AMQP_URL: "{{ url }}"
  RABBITMQ_URL: "{{ url }}"

grant: [/hooks.sh, grant]
revoke: [/hooks.sh, revoke]
purge: [/hooks.sh, purge]
logins: [/hooks.sh, logins]
verify: [/hooks.sh, verify]

# For dashboards: the query API, over the logs of every tenant.
service: caddy
port: 3100
function: its view of all logs
holds_data: false
params: []

outputs:
  type: loki
  endpoint: "http://{{ host }}:{{ port }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  LOKI_ADDR: "{{ endpoint }}"
  LOKI_USERNAME: "{{ user }}"
  LOKI_PASSWORD: "{{ password }}"

grant: [front, grant, viewer]
revoke: [front, revoke]
logins: [front, logins, viewer]
verify: [front, verify]

# For dashboards: the query API, over the traces of every tenant.
service: caddy
port: 3200
function: its view of all traces
holds_data: false
params: []

outputs:
  type: tempo
  endpoint: "http://{{ host }}:{{ port }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  TEMPO_URL: "{{ endpoint }}"
  TEMPO_USERNAME: "{{ user }}"
  TEMPO_PASSWORD: "{{ password }}"

grant: [front, grant, viewer]
revoke: [front, revoke]
logins: [front, logins, viewer]
verify: [front, verify]

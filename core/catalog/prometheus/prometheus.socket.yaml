# For dashboards: the query API, over the series of every job.
service: caddy
port: 9090
function: its view of all metrics
holds_data: false
params: []

outputs:
  type: prometheus
  endpoint: "http://{{ host }}:{{ port }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  PROMETHEUS_URL: "{{ endpoint }}"
  PROMETHEUS_USERNAME: "{{ user }}"
  PROMETHEUS_PASSWORD: "{{ password }}"

grant: [front, grant, viewer]
revoke: [front, revoke]
logins: [front, logins, viewer]
verify: [front, verify]

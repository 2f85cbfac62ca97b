# Each container of the plug's services is scraped, under the edge's name as its job. The login reads back the last
# value of each of that job's series, and nothing else.
service: caddy
port: 9090
function: the collection of its metrics
params: [port, path, interval]

outputs:
  type: prometheus
  job: "{{ name }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}/series"

env:
  METRICS_JOB: "{{ job }}"
  METRICS_SERIES_URL: "{{ url }}"

grant: [scrape, grant]
revoke: [scrape, revoke]
purge: [scrape, purge]
logins: [front, logins, edge]
verify: [front, verify]

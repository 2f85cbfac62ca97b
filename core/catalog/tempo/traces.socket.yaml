# Each edge gets a tenant, which it writes and queries. The login decides the tenant, whatever a request claims.
service: caddy
port: 3200
function: the storage of its traces
params: []

outputs:
  type: tempo
  endpoint: "http://{{ host }}:{{ port }}"
  authorization: "Bearer {{ user }}.{{ password }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "{{ endpoint }}/v1/traces"
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: http/protobuf
  OTEL_EXPORTER_OTLP_TRACES_HEADERS: "authorization={{ authorization | urlencode }}"

grant: [front, grant, edge]
revoke: [front, revoke]
logins: [front, logins, edge]
verify: [front, verify]
# Tempo cannot delete a tenant. Its traces go out of every login's reach, and leave the disk when they expire.
purge: [front, purge]

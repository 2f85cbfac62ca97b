# One port takes OTLP over HTTP and over gRPC. What an edge sends gets its name as the resource attribute plugwire.edge.
service: caddy
port: 4318
provides: [otlp]
function: the delivery of its telemetry
holds_data: false
params: []

outputs:
  type: otlp
  endpoint: "http://{{ host }}:{{ port }}"
  authorization: "Bearer {{ user }}.{{ password }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  OTEL_EXPORTER_OTLP_ENDPOINT: "{{ endpoint }}"
  OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
  OTEL_EXPORTER_OTLP_HEADERS: "authorization={{ authorization | urlencode }}"

grant: [front, grant, edge]
revoke: [front, revoke]
logins: [front, logins, edge]
verify: [front, verify]

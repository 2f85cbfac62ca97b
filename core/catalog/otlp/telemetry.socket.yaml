# An endpoint that takes OTLP over HTTP. All consumers share its headers.
service: caddy
port: 4318
provides: [otlp]
function: the delivery of its telemetry
holds_data: false
params: []
values:
  endpoint: required
  headers: optional
  ca: optional

outputs:
  type: otlp
  endpoint: "{{ vars.endpoint | trim('/') }}"
  headers: "{{ vars.headers or '' }}"
  ca: "{{ vars.ca or '' }}"

env:
  OTEL_EXPORTER_OTLP_ENDPOINT: "{{ endpoint }}"
  OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
  OTEL_EXPORTER_OTLP_HEADERS: "{{ headers }}"

check: [sh, /plugwire/check.sh]

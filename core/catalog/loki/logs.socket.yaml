# Each edge gets a tenant, which it writes and queries. The login decides the tenant, whatever a request claims.
service: caddy
port: 3100
function: the storage of its logs
params: []

outputs:
  type: loki
  endpoint: "http://{{ host }}:{{ port }}"
  authorization: "Bearer {{ user }}.{{ password }}"
  url: "http://{{ user }}:{{ password }}@{{ host }}:{{ port }}"

env:
  OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: "{{ endpoint }}/v1/logs"
  OTEL_EXPORTER_OTLP_LOGS_PROTOCOL: http/protobuf
  OTEL_EXPORTER_OTLP_LOGS_HEADERS: "authorization={{ authorization | urlencode }}"

grant: [front, grant, edge]
revoke: [front, revoke]
logins: [front, logins, edge]
verify: [front, verify]

# Loki gives every stream a service_name, and takes only times of ten digits.
purge:
  - sh
  - -ec
  - |
    tenant=$(front tenant)
    curl --silent --show-error --fail-with-body --noproxy '*' --header "X-Scope-OrgID: $tenant" --request POST --get \
      --data-urlencode 'query={service_name=~".+"}' --data start=1000000000 http://behind.front.internal:3100/loki/api/v1/delete
    front purge

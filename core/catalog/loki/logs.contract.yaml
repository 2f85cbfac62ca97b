# Both claim the tenant of the edge's name, which the front must ignore.
write:
  - sh
  - -c
  - |
    curl -fsS "$OTEL_EXPORTER_OTLP_LOGS_ENDPOINT" -H "X-Scope-OrgID: $PLUGWIRE_NAME" \
      -H "$(echo "$OTEL_EXPORTER_OTLP_LOGS_HEADERS" | sed 's/=/: /; s/%20/ /')" --json @- <<JSON
    {"resourceLogs": [{
      "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "$KEY"}}]},
      "scopeLogs": [{"logRecords": [{"timeUnixNano": "$(date +%s)000000000", "body": {"stringValue": "$VALUE"}}]}]
    }]}
    JSON
    status=$?
    # The next line must be later than this one.
    sleep 1
    exit $status
read:
  - sh
  - -c
  - >-
    curl -fsSG "$PLUGWIRE_URL/loki/api/v1/query_range" -H "X-Scope-OrgID: $PLUGWIRE_NAME"
    --data-urlencode "query={service_name=\"$KEY\"}" -d limit=1 -d direction=backward
login: [sh, -c, 'curl -fsS "$PLUGWIRE_URL/loki/api/v1/labels"']

skip:
  sessions: HTTP has no session.
  backup: Loki has no way to export and replace one tenant's logs.

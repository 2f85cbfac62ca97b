login:
  - sh
  - -c
  - >-
    curl -fsS "$OTEL_EXPORTER_OTLP_ENDPOINT/v1/logs" -H "$(echo "$OTEL_EXPORTER_OTLP_HEADERS" | sed 's/=/: /; s/%20/ /')"
    --json '{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "contract"}}]}]}]}'

skip:
  data: It passes data on and keeps none.
  isolation: Nothing can be read from it.
  sessions: HTTP has no session.
  backup: It keeps no data.
  purge: It keeps no data.

# A key is a trace, and its value is the name of the latest span. Both claim the tenant of the edge's name, which the
# front must ignore.
write:
  - sh
  - -c
  - |
    trace=$(echo "$KEY" | md5sum | cut -c 1-32) span=$(head -c 16 /dev/urandom | md5sum | cut -c 1-16) now=$(date +%s)000000000
    curl -fsS "$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" -H "X-Scope-OrgID: $PLUGWIRE_NAME" \
      -H "$(echo "$OTEL_EXPORTER_OTLP_TRACES_HEADERS" | sed 's/=/: /; s/%20/ /')" --json @- <<JSON
    {"resourceSpans": [{
      "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "contract"}}]},
      "scopeSpans": [{"spans": [
        {"traceId": "$trace", "spanId": "$span", "name": "at-$now-$VALUE", "startTimeUnixNano": "$now", "endTimeUnixNano": "$now"}
      ]}]
    }]}
    JSON
    status=$?
    # The next span must be later than this one.
    sleep 1
    exit $status
read:
  - sh
  - -c
  - >-
    curl -fsS "$PLUGWIRE_URL/api/traces/$(echo "$KEY" | md5sum | cut -c 1-32)" -H "X-Scope-OrgID: $PLUGWIRE_NAME"
    | grep -o '"at-[^"]*' | sort | tail -n 1
login: [sh, -c, 'curl -fsS "$PLUGWIRE_URL/api/echo"']

skip:
  sessions: HTTP has no session.
  backup: Tempo has no way to export and replace one tenant's traces.

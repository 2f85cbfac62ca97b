login: [sh, -c, 'curl -fsS -u "$PROMETHEUS_USERNAME:$PROMETHEUS_PASSWORD" "$PROMETHEUS_URL/api/v1/query" -d query=up']

skip:
  data: The login only reads.
  isolation: The login reads everything, by design.
  sessions: HTTP has no session.
  backup: The edge has no data.
  purge: The edge has no data.

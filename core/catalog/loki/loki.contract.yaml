login: [sh, -c, 'curl -fsS -u "$LOKI_USERNAME:$LOKI_PASSWORD" "$LOKI_ADDR/loki/api/v1/labels"']

skip:
  data: The login only reads.
  isolation: The login reads everything, by design.
  sessions: HTTP has no session.
  backup: The edge has no data.
  purge: The edge has no data.

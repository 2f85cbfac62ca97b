login: [sh, -c, 'curl -fsS -u "$TEMPO_USERNAME:$TEMPO_PASSWORD" "$TEMPO_URL/api/echo"']

skip:
  data: The login only reads.
  isolation: The login reads everything, by design.
  sessions: HTTP has no session.
  backup: The edge has no data.
  purge: The edge has no data.

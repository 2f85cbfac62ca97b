params: { extensions: [pg_trgm] }
login: [psql, -XAtc, SELECT 1]
write:
  - sh
  - -c
  - |
    psql -XAt -v ON_ERROR_STOP=1 -v key="$KEY" -v value="$VALUE" <<'SQL'
    CREATE TABLE IF NOT EXISTS :"key" (value text);
    TRUNCATE :"key";
    INSERT INTO :"key" VALUES (:'value');
    SQL
read: [sh, -c, 'echo ''TABLE :"key"'' | psql -XAt -v ON_ERROR_STOP=1 -v key="$KEY"']
hold: [psql, -XAt, -c, "SELECT 'open'", -c, SELECT pg_sleep(600)]

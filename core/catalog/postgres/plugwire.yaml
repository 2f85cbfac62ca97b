generate: [POSTGRES_PASSWORD]
data:
  databases: volume
memory: 64m

preflight:
  postgres:
    - sh
    - -c
    - |
      # Version 18 and later keep their data in a folder that is named after them, unless PGDATA says otherwise.
      for folder in "$PGDATA" /var/lib/postgresql/*/docker /var/lib/postgresql/data /var/lib/postgresql; do
        [ -s "$folder/PG_VERSION" ] || continue
        found=$(cat "$folder/PG_VERSION")
        [ "$found" != "${PG_MAJOR:-$found}" ] || exit 0
        echo "The data is from PostgreSQL $found, and this image is PostgreSQL $PG_MAJOR."
        echo "To upgrade: deploy PostgreSQL $PG_MAJOR as a new app. For each consumer, run 'plugwire backup', wire its"
        echo "plug to the new app, and run 'plugwire restore --plug'. Then remove the old app."
        exit 1
      done

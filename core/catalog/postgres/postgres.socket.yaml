# Each edge gets a database, owned by a role of the same name that cannot log in. The edge's user acts as that
# role, so what it creates outlives it and belongs to the next user too.
service: postgres
port: 5432
provides: [sql]
function: its SQL database
params: [extensions, locale]
values: { host: required, port: optional, user: optional, password: optional, database: optional, sslmode: optional }

outputs:
  type: postgresql
  database: "{{ name }}"
  url: "postgresql://{{ user }}:{{ password }}@{{ host }}:{{ port }}/{{ name }}{% if vars.sslmode %}?sslmode={{ vars.sslmode }}{% endif %}"

env:
  DATABASE_URL: "{{ url }}"
  PGHOST: "{{ host }}"
  PGPORT: "{{ port }}"
  PGDATABASE: "{{ name }}"
  PGUSER: "{{ user }}"
  PGPASSWORD: "{{ password }}"
  PGSSLMODE: "{% if vars.sslmode %}{{ vars.sslmode }}{% endif %}"

# Runs its argument as the administrator: of this server, or of the outside one that a connection's values name.
# Values enter as psql variables, which quote them.
x-admin: &admin |
  export PGUSER="${PLUGWIRE_VALUE_USER:-postgres}" PGDATABASE="${PLUGWIRE_VALUE_DATABASE:-postgres}" PGCONNECT_TIMEOUT=10
  if [ -n "$PLUGWIRE_VALUE_HOST" ]; then
    export PGHOST="$PLUGWIRE_VALUE_HOST" PGPORT="${PLUGWIRE_VALUE_PORT:-5432}" PGPASSWORD="$PLUGWIRE_VALUE_PASSWORD"
    export PGSSLMODE="${PLUGWIRE_VALUE_SSLMODE:-prefer}"
  else
    export PGOPTIONS='-c log_statement=none -c log_min_error_statement=panic'
  fi
  printf '%s' "$0" | exec psql -XqAt -v ON_ERROR_STOP=1 -v name="$PLUGWIRE_NAME" -v user="$PLUGWIRE_USER" \
    -v outside="$PLUGWIRE_VALUE_HOST" -v extensions="$PLUGWIRE_PARAM_EXTENSIONS" -v locale="$PLUGWIRE_PARAM_LOCALE"

# Runs its arguments as the edge's own user.
x-login: &login |
  export PGHOST="$PLUGWIRE_HOST" PGPORT="$PLUGWIRE_PORT" PGDATABASE="$PLUGWIRE_NAME" PGCONNECT_TIMEOUT=10
  export PGUSER="$PLUGWIRE_USER" PGPASSWORD="$PLUGWIRE_PASSWORD" PGSSLMODE="${PLUGWIRE_VALUE_SSLMODE:-prefer}"
  exec "$0" "$@"

check: [sh, -c, *admin, SELECT 1]

grant:
  - sh
  - -c
  - *admin
  - &grant |
    \getenv password PLUGWIRE_PASSWORD
    SET client_min_messages = warning;
    BEGIN;
    SELECT format('CREATE ROLE %I NOLOGIN', role) FROM unnest(ARRAY[:'name', :'user']) role
      WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) \gexec
    ALTER ROLE :"user" LOGIN PASSWORD :'password';
    GRANT :"name" TO :"user";
    GRANT :"name", :"user" TO CURRENT_USER;
    ALTER ROLE :"user" SET role = :'name';
    SELECT 'REVOKE CONNECT ON DATABASE postgres, template1 FROM PUBLIC' WHERE :'outside' = '' \gexec
    COMMIT;
    -- Closed until the public's right to connect is gone.
    SELECT format('CREATE DATABASE %I OWNER %1$I TEMPLATE template0 ALLOW_CONNECTIONS false', :'name')
           || CASE WHEN :'locale' = '' THEN '' ELSE format(' LOCALE_PROVIDER icu ICU_LOCALE %L', :'locale') END
      WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
    REVOKE ALL ON DATABASE :"name" FROM PUBLIC;
    ALTER DATABASE :"name" ALLOW_CONNECTIONS true;
    SELECT :'extensions' <> '' AS has_extensions \gset
    \if :has_extensions
      \connect :"name"
      SET client_min_messages = warning;
      -- The consumer may have functions of these names here, which would run as the administrator.
      SELECT pg_catalog.format('CREATE EXTENSION IF NOT EXISTS %I CASCADE', wanted)
        FROM pg_catalog.unnest(pg_catalog.string_to_array(:'extensions', E'\n')) wanted \gexec
    \endif

revoke:
  - sh
  - -c
  - *admin
  - |
    SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = :'user') AS has_user,
           EXISTS (SELECT FROM pg_database WHERE datname = :'name' AND datallowconn) AS has_database \gset
    \if :has_user
      ALTER ROLE :"user" NOLOGIN;
      SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE usename = :'user';
      \if :has_database
        \connect :"name"
        REASSIGN OWNED BY :"user" TO :"name";
        DROP OWNED BY :"user";
      \endif
      DROP ROLE :"user";
    \endif

purge:
  - sh
  - -c
  - *admin
  - |
    DROP DATABASE IF EXISTS :"name" WITH (FORCE);
    DROP ROLE IF EXISTS :"name";

logins:
  - sh
  - -c
  - *admin
  - |
    SELECT login.rolname FROM pg_roles login
      JOIN pg_auth_members membership ON membership.member = login.oid
      JOIN pg_database owned ON owned.datdba = membership.roleid
      WHERE login.rolcanlogin;

verify: [sh, -c, *login, psql, -XqAtc, SELECT 1]
shell: [sh, -c, *login, psql]
dump: [sh, -c, *login, pg_dump, --format=custom, --no-owner, --no-privileges]
dump_is_snapshot: true

# The dump is loaded as the edge's user, so what is in it runs with no more rights than the app has.
restore:
  - sh
  - -c
  - |
    set -e
    work=$(mktemp -d)
    trap 'rm -r "$work"' EXIT
    # Its table of contents comes first. Only an extension's owner, who may be the administrator, can comment on it.
    dd bs=1M count=64 iflag=fullblock of="$work/start" 2>/dev/null
    pg_restore --list --file "$work/list" "$work/start"
    sed -i '/^[0-9; ]* COMMENT - EXTENSION /d' "$work/list"
    sh -c "$0" 'DROP DATABASE IF EXISTS :"name" WITH (FORCE);' </dev/null
    sh -c "$0" "$1" </dev/null
    cat "$work/start" - | sh -c "$2" pg_restore --dbname "$PLUGWIRE_NAME" --use-list "$work/list" \
      --no-owner --no-privileges --single-transaction
  - *admin
  - *grant
  - *login

#!/bin/sh
# The entry point of the PostgreSQL stand-in. It takes the official image's variables and first-run scripts.
set -e

case $1 in -*) set -- postgres "$@" ;; esac
case $1:${2-} in
postgres:--version | postgres:-V | postgres:--help) exec "$@" ;;
postgres:*) ;;
*) exec "$@" ;;
esac

if [ -n "${POSTGRES_PASSWORD_FILE-}" ]; then
    POSTGRES_PASSWORD=$(cat "$POSTGRES_PASSWORD_FILE")
    unset POSTGRES_PASSWORD_FILE
fi
export POSTGRES_PASSWORD POSTGRES_USER="${POSTGRES_USER:-postgres}"
export POSTGRES_DB="${POSTGRES_DB:-$POSTGRES_USER}"

mkdir -p "$PGDATA"
chmod 700 "$PGDATA"
if [ "$(id -u)" = 0 ]; then
    chown -R postgres "$PGDATA" /var/run/postgresql/
    # shellcheck disable=SC2016
    exec su postgres -c 'exec "$0" "$@"' -- "$0" "$@"
fi
[ -s "$PGDATA/PG_VERSION" ] && exec "$@"

if [ -z "$POSTGRES_PASSWORD" ] && [ "${POSTGRES_HOST_AUTH_METHOD-}" != trust ]; then
    echo 'A new database needs POSTGRES_PASSWORD, or POSTGRES_HOST_AUTH_METHOD=trust.' >&2
    exit 1
fi
password=$(mktemp)
printf '%s\n' "$POSTGRES_PASSWORD" >"$password"
eval "initdb --no-sync --username \"\$POSTGRES_USER\" ${POSTGRES_PASSWORD:+--pwfile $password} ${POSTGRES_INITDB_ARGS-}"
rm "$password"
echo "host all all all ${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}" >>"$PGDATA/pg_hba.conf"

# As in the official image, a server answers on the Unix socket before the real one starts.
(
    export PGPASSWORD="$POSTGRES_PASSWORD"
    unset PGHOST PGHOSTADDR
    sql() { psql --no-psqlrc --set ON_ERROR_STOP=1 --username "$POSTGRES_USER" "$@"; }
    "$@" -c listen_addresses= &
    until pg_isready --quiet --username "$POSTGRES_USER" --dbname postgres; do
        kill -0 $!
        sleep 0.05
    done
    [ "$POSTGRES_DB" = postgres ] || echo 'CREATE DATABASE :"name"' | sql --set name="$POSTGRES_DB" postgres
    for file in /docker-entrypoint-initdb.d/*; do
        case $file in
        *.sql) sql --file "$file" "$POSTGRES_DB" ;;
        *.sh) if [ -x "$file" ]; then "$file"; else bash -e "$file"; fi ;;
        esac
    done
    pg_ctl stop --mode fast
)
exec "$@"

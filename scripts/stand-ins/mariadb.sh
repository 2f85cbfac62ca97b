#!/bin/sh
# The entry point of the MariaDB stand-in. Of the official image's variables, it takes root's password and host.
set -e

case $1 in -*) set -- mariadbd "$@" ;; esac
case $1:${2-} in
mariadbd:--version | mariadbd:-V | mariadbd:--help) exec "$@" ;;
mariadbd:*) ;;
*) exec "$@" ;;
esac

if [ "$(id -u)" = 0 ]; then
    chown -R mysql /var/lib/mysql /run/mysqld
    # shellcheck disable=SC2016
    exec su mysql -c 'exec "$0" "$@"' -- "$0" "$@"
fi
[ -d /var/lib/mysql/mysql ] && exec "$@"

password=$(printf %s "${MARIADB_ROOT_PASSWORD:?}" | sed "s/['\\\\]/&&/g")
(
    shift
    mariadb-install-db --datadir=/var/lib/mysql --rpm --cross-bootstrap --skip-test-db \
        --auth-root-authentication-method=normal "$@"
)

# As in the official image, a server answers on the Unix socket before the real one starts.
"$@" --skip-networking &
until mariadb --user=root --execute='DO 1' 2>/dev/null; do
    kill -0 $!
    sleep 0.05
done
mariadb --user=root <<SQL
DROP USER IF EXISTS root@'127.0.0.1', root@'::1', root@'$(hostname)';
GRANT ALL ON *.* TO root@'${MARIADB_ROOT_HOST:-%}' IDENTIFIED BY '$password' WITH GRANT OPTION;
ALTER USER root@localhost IDENTIFIED BY '$password';
SQL
kill $!
wait $!
exec "$@"

#!/bin/bash
# Checks the server's health and runs the socket's hooks.
set -euo pipefail
export LC_ALL=C

name=${PLUGWIRE_NAME-}
account="'${PLUGWIRE_USER-}'@'%'"
# Of mysql.global_priv: the accounts of this name, and those that are locked.
ours="Host = '%' AND User RLIKE '^${name}u[0-9a-f]{7}\$'"
locked="JSON_CONTAINS(Priv, 'true', '\$.account_locked') IS TRUE"

die() { echo "$*" >&2 && exit 1; }
as_root() { MYSQL_PWD=$MARIADB_ROOT_PASSWORD "$1" --user=root --default-character-set=utf8mb4 "${@:2}"; }
admin() { as_root mariadb --batch --skip-column-names --skip-print-query-on-error; }

client() {
    MYSQL_PWD=$PLUGWIRE_PASSWORD exec mariadb --host="$PLUGWIRE_HOST" --port="$PLUGWIRE_PORT" --user="$PLUGWIRE_USER" \
        --database="$name" --default-character-set=utf8mb4 --connect-timeout=10 "$@"
}

# drop_users CONDITION
drop_users() {
    local drops
    drops=$(admin <<<"SELECT CONCAT('DROP USER ', QUOTE(User), '@''%''; KILL CONNECTION USER ', QUOTE(User), ';')
        FROM mysql.global_priv WHERE $ours AND $1")
    admin <<<"$drops"
}

grant() {
    local charset=${PLUGWIRE_PARAM_CHARSET-} collation=${PLUGWIRE_PARAM_COLLATION-}
    [[ $charset$collation != *[!A-Za-z0-9_]* ]] || die 'charset and collation take only letters, digits and underscores.'
    [[ $charset$collation ]] || charset=utf8mb4
    admin <<SQL
CREATE DATABASE IF NOT EXISTS \`$name\` ${charset:+CHARACTER SET \`$charset\`} ${collation:+COLLATE \`$collation\`};
CREATE USER IF NOT EXISTS $account ACCOUNT LOCK;
ALTER USER $account IDENTIFIED BY '$PLUGWIRE_PASSWORD' ACCOUNT UNLOCK;
GRANT ALL ON \`$name\`.* TO $account;
SQL
}

# Views, triggers, routines and events run as the account that made them. So it stays, locked and with no
# password that could match, until a later revoke finds that it defines nothing.
revoke() {
    admin <<SQL
ALTER USER IF EXISTS $account IDENTIFIED VIA mysql_native_password USING 'invalid' ACCOUNT LOCK;
KILL CONNECTION USER '$PLUGWIRE_USER';
SQL
    drop_users "$locked AND BINARY CONCAT(User, '@%') NOT IN (
        SELECT BINARY DEFINER FROM information_schema.VIEWS WHERE TABLE_SCHEMA = '$name'
        UNION SELECT BINARY DEFINER FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = '$name'
        UNION SELECT BINARY DEFINER FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = '$name'
        UNION SELECT BINARY DEFINER FROM information_schema.EVENTS WHERE EVENT_SCHEMA = '$name')"
}

# As root, because a user cannot read the routines of an earlier one. Locks would keep a table from its sequence.
dump() {
    echo "-- Database: $name"
    admin <<<"SELECT CONCAT('ALTER DATABASE COLLATE ', DEFAULT_COLLATION_NAME, ';')
        FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = '$name'"
    as_root mariadb-dump --single-transaction --routines --events --dump-history --hex-blob \
        --skip-add-locks --max-allowed-packet=1G "$name"
}

restore() {
    # All of it is read before anything is deleted.
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    cat >"$file"
    [[ $(head -n 1 "$file") =~ ^--\ Database:\ ([a-z0-9]+)$ ]] || die 'This is not a dump of a MariaDB edge.'
    local old=${BASH_REMATCH[1]}
    [[ $(tail -n 1 "$file") == '-- Dump completed'* ]] || die 'The dump is incomplete.'
    admin <<<"DROP DATABASE IF EXISTS \`$name\`; CREATE DATABASE \`$name\`"
    # Rows pass untouched. Definitions lose their definer and get this database's name. The edge's own user runs
    # them, so a dump can reach nothing else.
    sed -E -e '/^DELIMITER ;;$/,/^DELIMITER ;$/!{' -e '/^(INSERT INTO |\()/b' -e '}' \
        -e 's,^((/\*![0-9]+ )?(CREATE(\*/ /\*![0-9]+)? )?)DEFINER=[^ *]+,\1,' \
        -e "s/^ALTER DATABASE .$old. /ALTER DATABASE /" \
        -e "s/(^|[^A-Za-z0-9_])$old([\`\"]?\\.)/\\1$name\\2/g" "$file" |
        client --binary-mode --comments --local-infile=0 --skip-print-query-on-error --max-allowed-packet=1G
}

[[ ! ${PLUGWIRE_VALUE_HOST-} ]] || die 'builtin:mariadb cannot manage an outside server. Declare the connection without a source.'

case $1 in
# The server that initialises or upgrades the data has no network.
health) [[ $(admin <<<'SELECT @@skip_networking') == 0 ]] ;;
grant) grant ;;
revoke) revoke ;;
purge)
    drop_users TRUE
    admin <<<"DROP DATABASE IF EXISTS \`$name\`"
    ;;
logins)
    admin <<<"SELECT User FROM mysql.global_priv JOIN mysql.db USING (Host, User)
        JOIN information_schema.SCHEMATA ON BINARY SCHEMA_NAME = Db WHERE NOT ($locked)"
    ;;
verify) client --execute='DO 1' ;;
dump) dump ;;
restore) restore ;;
shell) client "${@:2}" ;;
*) die "There is no hook $1." ;;
esac

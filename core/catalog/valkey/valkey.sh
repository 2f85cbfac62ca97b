#!/bin/sh
# Starts the server, checks its health and runs the hooks of both sockets.
set -eu
# shellcheck disable=SC3040 # Alpine's shell has it, and so does Debian's from release 13.
set -o pipefail
export LC_ALL=C

die() { echo "$*" >&2 && exit 1; }
digest() { printf %s "$1" | sha256sum | cut -d' ' -f1; }
admin() { REDISCLI_AUTH=$VALKEY_ADMIN_PASSWORD valkey-cli -e "$@"; }

# Runs the commands on standard input, which must each answer OK. The client's exit code ignores their errors.
batch() {
    admin 2>&1 | awk '$0 != "OK" && $0 != "" && !failed++ { print } END { exit (failed > 0) }' >&2
}

client() {
    REDISCLI_AUTH=$PLUGWIRE_PASSWORD exec valkey-cli -h "$PLUGWIRE_HOST" -p "$PLUGWIRE_PORT" --user "$PLUGWIRE_USER" "$@"
}

start() {
    cd /data
    touch users.acl edge.conf
    # The default user is the administrator. Turning it off would break the replay of logged transactions.
    {
        echo "user default on #$(digest "$VALKEY_ADMIN_PASSWORD") ~* &* +@all"
        sed '/^user default /d' users.acl
    } >users.new
    sync users.new
    mv users.new users.acl
    exec docker-entrypoint.sh valkey-server /data/edge.conf --aclfile /data/users.acl --appendonly yes --save ''
}

# Applies the edge's settings to an instance of its own, now and for later starts.
configure() {
    case $1 in
    cache) policy=allkeys-lru limit=${PLUGWIRE_PARAM_MAX_MEMORY:-128mb} ;;
    *) policy=noeviction limit=${PLUGWIRE_PARAM_MAX_MEMORY:-0} ;;
    esac
    events=${PLUGWIRE_PARAM_KEYSPACE_EVENTS-}
    case ${limit%[kmg]b} in '' | *[!0-9]*) die 'max_memory must be a number of bytes, or one followed by kb, mb or gb.' ;; esac
    case $events in *[!A-Za-z\$]*) die 'keyspace_events must be the letters of notify-keyspace-events, such as Ex.' ;; esac
    set -- "maxmemory-policy $policy" "maxmemory $limit" "notify-keyspace-events '$events'"
    echo "CONFIG SET $*" | batch
    printf '%s\n' "$@" >/data/edge.new
    sync /data/edge.new
    mv /data/edge.new /data/edge.conf
}

grant() {
    if [ -z "$prefix" ]; then
        configure "$1"
        commands='+@all -@admin -migrate +config|get +client|list +client|unblock +role'
    else
        [ -z "${PLUGWIRE_PARAM_MAX_MEMORY-}${PLUGWIRE_PARAM_KEYSPACE_EVENTS-}" ] ||
            die 'max_memory and keyspace_events affect the whole server. Remove them, or wire the plug to a dedicated instance.'
        # Only what is known to keep to the prefix. SCAN, RANDOMKEY, PUBSUB and CLIENT TRACKING do not.
        commands='+@string +@bitmap +@hash +@list +@set +@sortedset +@stream +@hyperloglog +@geo +@transaction +@pubsub'
        commands="$commands -@admin -pubsub"
        for command in copy del dump exists expire expireat expiretime move object persist pexpire pexpireat pexpiretime \
            pttl rename renamenx touch ttl type unlink 'memory|usage' 'acl|whoami' auth command echo hello info ping quit \
            reset select time wait waitaof 'client|capa' 'client|getname' 'client|id' 'client|info' 'client|reply' \
            'client|setinfo' 'client|setname'; do
            commands="$commands +$command"
        done
    fi
    echo "ACL SETUSER $PLUGWIRE_USER reset on #$(digest "$PLUGWIRE_PASSWORD") ~$prefix* &$prefix* $commands" | batch
    echo 'ACL SAVE' | batch
}

# each_page SCRIPT FUNCTION: runs Lua on each page of the edge's `keys`, then FUNCTION. What the script adds to
# `reply` is in $work/page from its second line on, as quoted strings that the client can read back.
each_page() {
    databases=$(admin INFO keyspace | sed -n 's/^db\([0-9]*\):.*/\1/p')
    for database in $databases; do
        cursor=0
        while :; do
            admin -n "$database" --no-raw EVAL "
                local prefix = ARGV[2]
                local cursor, keys = unpack(redis.call('SCAN', ARGV[1], 'MATCH', prefix .. '*', 'COUNT', 200))
                local reply = {cursor}
                $1
                return reply" 0 "$cursor" "$prefix" | sed 's/^[^"]*//' >"$work/page"
            "$2"
            cursor=$(head -n 1 "$work/page" | tr -d '"')
            [ "$cursor" != 0 ] || break
        done
    done
}

purge() {
    if [ -z "$prefix" ]; then
        printf '%s\n' FLUSHALL 'FUNCTION FLUSH' | batch
    else
        each_page 'for _, key in ipairs(keys) do redis.call("UNLINK", key) end' true
    fi
}

# A dump has three lines for each key: `key DATABASE "NAME"` without the prefix, its expiry time, and its value.
format='valkey keys 1'
print_page() { awk -v database="$database" 'NR > 1 { print (NR % 3 == 2 ? "key " database " " : "") $0 }' "$work/page"; }

dump() {
    echo "$format"
    each_page '
        for _, key in ipairs(keys) do
            local value = redis.call("DUMP", key)
            if value then
                table.insert(reply, key:sub(#prefix + 1))
                table.insert(reply, string.format("%.0f", math.max(redis.call("PEXPIRETIME", key), 0)))
                table.insert(reply, value)
            end
        end' print_page
    if [ -z "$prefix" ]; then
        libraries=$(admin FUNCTION LIST)
        if [ -n "$libraries" ]; then
            printf 'functions '
            admin --no-raw FUNCTION DUMP
        fi
    fi
    echo end
}

restore() {
    # All of it is read before anything is deleted.
    awk -v format="$format" -v prefix="$prefix" '
        function refuse(why) { print why >"/dev/stderr"; refused = 1; exit 1 }
        NR == 1 { if ($0 != format) refuse("This is not a dump of a Valkey edge."); next }
        !ended && /^key [0-9]+ "/ {
            database = $2
            key = substr($0, index($0, "\"") + 1)
            if ((getline expiry) < 1 || (getline value) < 1) exit
            if (database != selected) print "SELECT", (selected = database)
            print "RESTORE \"" prefix key, expiry, value, "ABSTTL REPLACE"
            next
        }
        !ended && /^functions "/ {
            if (prefix != "") refuse("The dump has functions, which need a dedicated instance.")
            print "FUNCTION RESTORE", substr($0, index($0, "\""))
            next
        }
        !ended && $0 == "end" { ended = 1; next }
        { refuse("The dump is damaged at line " NR ".") }
        END { if (!ended && !refused) refuse("The dump is incomplete.") }' >"$work/commands"
    purge
    batch <"$work/commands"
}

[ -z "${PLUGWIRE_VALUE_HOST-}" ] || die 'builtin:valkey cannot manage an outside server. Declare the connection without a source.'
if [ -n "${PLUGWIRE_SOLE-}" ]; then prefix=; else prefix=${PLUGWIRE_NAME-}:; fi

hook=$1
shift
case $hook in
start) start ;;
health) admin PING ;;
grant) grant "$1" ;;
revoke)
    # This also closes the user's connections.
    admin ACL DELUSER "$PLUGWIRE_USER"
    echo 'ACL SAVE' | batch
    ;;
logins) admin ACL LIST | awk '$2 != "default" && $3 == "on" { print $2 }' ;;
verify) client -e EXISTS "${prefix}verify" ;;
shell) client "$@" ;;
purge | dump | restore)
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    case $hook in purge) purge ;; dump) dump ;; restore) restore ;; esac
    ;;
*) die "There is no hook $hook." ;;
esac

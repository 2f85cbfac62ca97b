#!/bin/bash
# Starts the server, checks its health and runs the socket's hooks.
set -euo pipefail

key=/run/mongodb.key
prepared=/run/mongodb.prepared

die() { echo "$*" >&2 && exit 1; }
admin() { HOOK=$1 mongosh --nodb --quiet --norc /plugwire/admin.js </dev/null; }

# The image's HOME is the data folder, where mongosh would leave a log of every run.
scratch_home() {
    HOME=$(mktemp -d)
    export HOME
    trap 'rm -rf "$HOME"' EXIT
}

# A replica set of one, because transactions and change streams need a replica set.
start() {
    rm -f "$key" "$prepared"
    (umask 077 && head -c 48 /dev/urandom | base64 >"$key")
    chown mongodb "$key"
    exec docker-entrypoint.sh mongod --auth --replSet plugwire --keyFile "$key" --oplogSize 990 --quiet "$@"
}

# mongosh is slow to start, so it runs only until the server first takes writes.
health() {
    # The server that initialises the data listens on 127.0.0.1 alone.
    : <>/dev/tcp/127.0.0.2/27017
    [[ ! -e $prepared ]] || return 0
    scratch_home
    local series
    series=$(admin prepare) || die "$series"
    echo "$series" >/data/db/.series
    touch "$prepared"
}

client() {
    URL="mongodb://$PLUGWIRE_USER:$PLUGWIRE_PASSWORD@$PLUGWIRE_HOST:$PLUGWIRE_PORT/$PLUGWIRE_NAME?directConnection=true" \
        mongosh --nodb --quiet --norc --eval 'void (db = connect(process.env.URL))' "$@"
}

# tool PROGRAM ARGUMENT...: as root, because a user cannot reach the buckets of its time series.
tool() {
    local quote="'"
    echo "password: '${MONGO_INITDB_ROOT_PASSWORD//$quote/$quote$quote}'" >"$HOME/login.yaml"
    "$@" --host=127.0.0.1 --username=root --authenticationDatabase=admin --config="$HOME/login.yaml" --gzip
}

restore() {
    # All of it is read before anything is deleted.
    cat >"$HOME/dump"
    gzip -t <"$HOME/dump" || die 'The dump is incomplete or damaged.'
    # Whichever database a collection comes from, it goes into this one.
    # shellcheck disable=SC2016
    local command=(mongorestore --archive="$HOME/dump" --nsFrom='$database$.$rest$' --nsTo="$PLUGWIRE_NAME"'.$rest$'
        --nsExclude={admin,config,local}'.*')
    tool "${command[@]}" --dryRun --quiet || die 'This is not a dump of a MongoDB edge.'
    admin empty
    # A collection may hold documents from before its validator.
    tool "${command[@]}" --stopOnError --bypassDocumentValidation
}

[[ ! ${PLUGWIRE_VALUE_HOST-} ]] || die 'builtin:mongodb cannot manage an outside server. Declare the connection without a source.'

hook=$1
shift
[[ $hook == start || $hook == health ]] || scratch_home
case $hook in
start) start "$@" ;;
health) health ;;
verify) client --eval 'void db.getCollectionNames()' </dev/null ;;
dump) tool mongodump --archive --db="$PLUGWIRE_NAME" ;;
restore) restore ;;
shell) client "${@:---shell}" ;;
*) admin "$hook" ;;
esac

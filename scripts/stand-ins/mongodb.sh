#!/bin/bash
# The entry point of the MongoDB stand-in. Of the official image's variables, it takes root's name and password.
set -e

[[ $1 != -* ]] || set -- mongod "$@"
[[ $1 == mongod && ${2-} != --version ]] || exec "$@"

if [[ $EUID == 0 ]]; then
    chown -R mongodb /data/db /data/configdb
    # shellcheck disable=SC2016
    exec su mongodb -c 'exec "$0" "$@"' -- "$0" "$@"
fi

if [[ ${MONGO_INITDB_ROOT_USERNAME-} ]]; then
    [[ " $* " == *' --auth '* ]] || set -- "$@" --auth
    # As in the official image, a server with no logins and no replica set answers on 127.0.0.1 before the real one starts.
    if [[ ! -e /data/db/WiredTiger ]]; then
        mongod --bind_ip 127.0.0.1 &
        until (: <>/dev/tcp/127.0.0.1/27017) 2>/dev/null; do
            kill -0 $!
            sleep 0.05
        done
        mongosh --quiet admin --eval 'db.createUser({
            user: process.env.MONGO_INITDB_ROOT_USERNAME, pwd: process.env.MONGO_INITDB_ROOT_PASSWORD, roles: ["root"] })'
        kill $!
        wait $!
    fi
fi
exec "$@" --bind_ip_all

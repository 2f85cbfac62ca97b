#!/bin/sh
# The entry point of the Valkey stand-in. As in the official image, the server takes over its folder and is not root.
set -e

case $1 in -* | *.conf) set -- valkey-server "$@" ;; esac
umask 077
if [ "$1:$(id -u)" = valkey-server:0 ]; then
    chown -R valkey .
    # shellcheck disable=SC2016
    exec su valkey -c 'exec "$0" "$@"' -- "$@"
fi
exec "$@"

#!/bin/sh
# The entry point of the SeaweedFS stand-in. Like the official one, it leaves root and gives `server` its defaults.

# shellcheck disable=SC2016
[ "$(id -u)" != 0 ] || exec su seaweed -c 'exec "$0" "$@"' -- "$0" "$@"
export GODEBUG=fips140=on
if [ "$1" = server ]; then
    shift
    set -- -logtostderr=true server -dir=/data -volume.max=0 -master.volumeSizeLimitMB=1024 "$@"
fi
exec weed "$@"

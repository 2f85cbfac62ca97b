#!/bin/sh
# The entry point of the RabbitMQ stand-in. Like the official one, it gives the server its data and leaves root.
set -e

if [ "$1" = rabbitmq-server ] && [ "$(id -u)" = 0 ]; then
    chown -R rabbitmq /var/lib/rabbitmq
    # shellcheck disable=SC2016
    exec su -p rabbitmq -c 'exec "$0" "$@"' -- "$(command -v "$1")"
fi
exec "$@"

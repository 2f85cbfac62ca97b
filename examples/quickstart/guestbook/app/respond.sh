#!/bin/sh
# Answers one HTTP request. nc runs this for each connection, with the socket as its input and output.

sql() {
    psql "$DATABASE_URL" --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 --command "$1" 2>/dev/null
}

reply() {
    printf 'HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %s\r\nConnection: close\r\n\r\n%s\n' \
        "$1" "$((${#2} + 1))" "$2"
    exit
}

read -r _ path _ || exit
# The headers end at a line that holds only a carriage return.
while read -r header && [ "${#header}" -gt 1 ]; do :; done

table='CREATE TABLE IF NOT EXISTS visits (at timestamptz NOT NULL DEFAULT now())'
case ${path%%\?*} in
/health) sql "$table" && reply '200 OK' 'Healthy.' ;;
/) count=$(sql "$table; INSERT INTO visits DEFAULT VALUES; SELECT count(*) FROM visits") &&
    reply '200 OK' "Welcome to the guestbook. You are visitor number $count." ;;
*) reply '404 Not Found' 'No such page.' ;;
esac
reply '503 Service Unavailable' 'The database does not answer.'

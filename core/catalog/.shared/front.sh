#!/bin/sh
# The hooks of a front: Caddy, which gives logins and tenants to a server that has none.
# A login's role is `edge`, which has the tenant of its name, or `viewer`, which reads all tenants.
set -eu
umask 077
cd /front

# Prints USER ROLE NAME PASSWORD for each login.
records() {
    for file in logins/*; do
        if [ -s "$file" ]; then
            read -r record <"$file"
            echo "${file#*/} $record"
        fi
    done
}

names() { records | awk '$2 == "edge" { print $3 }' | sort -u; }

# store FILE TEXT
store() {
    echo "$2" >new
    mv new "$1"
}

purges() { cat "purges/$1" 2>/dev/null || echo 0; }

# These servers delete late or never, so a purge moves the name to a tenant that has not been used.
tenant() {
    count=$(purges "$1")
    if [ "$count" = 0 ]; then echo "$1"; else echo "$1-$count"; fi
}

# Writes the rows of the Caddyfile's map. Passwords are random, so a slow hash would only slow each request.
render() {
    all=
    for file in tenants/*; do
        if [ -e "$file" ]; then all=${all:+$all|}$(tenant "${file#*/}"); fi
    done
    records | while read -r user role name password; do
        if [ "$role" = edge ]; then scope=$(tenant "$name"); else scope=${all:-none}; fi
        for header in "Basic $(printf %s "$user:$password" | base64 | tr -d '\n')" "Bearer $user.$password"; do
            printf '"%s" "%s" "%s"\n' "$header" "$role" "$scope"
        done
    done >/run/front.logins
    echo 'default none none' >>/run/front.logins
}

reload() {
    render
    output=$(caddy reload --config /etc/front/Caddyfile 2>&1) && return
    echo "$output" >&2
    exit 1
}

request() { curl --silent --show-error --noproxy '*' --max-time 4 "$@"; }

case $1 in
run)
    mkdir -p logins purges tenants
    render
    exec caddy run --config /etc/front/Caddyfile
    ;;
health) # The rest is a request that the server behind must accept.
    shift
    [ "$(request --output /dev/null --write-out '%{http_code}' "http://127.0.0.1:$FRONT_PORT/login")" = 401 ]
    request --fail --output /dev/null "$@"
    ;;
grant)
    if [ "$2" = edge ]; then touch "tenants/$PLUGWIRE_NAME"; fi
    store "logins/$PLUGWIRE_USER" "$2 $PLUGWIRE_NAME $PLUGWIRE_PASSWORD"
    reload
    ;;
revoke)
    rm -f "logins/$PLUGWIRE_USER"
    reload
    ;;
purge)
    store "purges/$PLUGWIRE_NAME" $(($(purges "$PLUGWIRE_NAME") + 1))
    names | grep -qxF "$PLUGWIRE_NAME" || rm -f "tenants/$PLUGWIRE_NAME"
    reload
    ;;
verify)
    echo "user = $PLUGWIRE_USER:$PLUGWIRE_PASSWORD" | request --config - --fail "http://$PLUGWIRE_HOST:$PLUGWIRE_PORT/login"
    ;;
logins) records | awk -v role="$2" '$2 == role { print $1 }' ;;
names) names ;;
tenant) tenant "$PLUGWIRE_NAME" ;;
*)
    echo "front: no such command: $1" >&2
    exit 2
    ;;
esac

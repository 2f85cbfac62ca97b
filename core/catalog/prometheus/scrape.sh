#!/bin/sh
# Keeps the list of what Prometheus scrapes: every address of each name that has a login.
set -eu

api() {
    path=$1
    shift
    curl --silent --show-error --fail --noproxy '*' "$@" "http://behind.front.internal:9090/api/v1/$path"
}

refuse() {
    echo "The param $1." >&2
    exit 1
}

# number TEXT MAXIMUM
number() {
    case $1 in '' | 0* | *[!0-9]* | ??????*) return 1 ;; esac
    [ "$1" -le "$2" ]
}

targets() {
    comma=
    echo '['
    for name in $(front names); do
        read -r port path interval <"/front/jobs/$name" || continue
        hosts=$(nslookup -type=a -timeout=1 -retry=1 "$name." 2>/dev/null |
            awk '/^Name:/ { found = 1 } found && /^Address/ { print $2 }' | sort)
        # With no container, the name stands in, so that `up` is 0 and not absent.
        for host in ${hosts:-$name.}; do
            printf '%s{"targets": ["%s:%s"], "labels": {"job": "%s", "__metrics_path__": "%s", ' \
                "$comma" "$host" "$port" "$name" "$path"
            printf '"__scrape_interval__": "%ss", "__scrape_timeout__": "%ss"}}\n' "$interval" $((interval < 10 ? interval : 10))
            comma=,
        done
    done
    echo ']'
}

case $1 in
run)
    while :; do
        if targets >/targets/new && ! cmp -s /targets/new /targets/edges.json; then
            mv /targets/new /targets/edges.json || :
        fi
        sleep 3 || :
    done &
    exec front run
    ;;
grant)
    port=${PLUGWIRE_PARAM_PORT:-9464} path=${PLUGWIRE_PARAM_PATH:-/metrics} interval=${PLUGWIRE_PARAM_INTERVAL:-15}
    number "$port" 65535 || refuse '"port" must be a number from 1 to 65535'
    # Queries take a series for gone after five minutes, which must cover one missed scrape.
    number "$interval" 120 || refuse '"interval" must be a number of seconds from 1 to 120'
    case $path in [!/]* | *[!A-Za-z0-9._~:@/-]*)
        refuse '"path" must start with a slash, and may have only letters, digits and "._~:@/-"'
        ;;
    esac
    mkdir -p /front/jobs
    echo "$port $path $interval" >/front/jobs/.new
    mv /front/jobs/.new "/front/jobs/$PLUGWIRE_NAME"
    front grant edge
    ;;
revoke)
    front revoke
    if front names | grep -qxF "$PLUGWIRE_NAME"; then exit; fi
    # The scraping must end before the edge's addresses can go to another app.
    for _ in $(seq 120); do
        api 'targets?state=active' --max-time 10 2>/dev/null | grep -qF "\"job\":\"$PLUGWIRE_NAME\"" || exit 0
        sleep 0.5
    done
    echo "Prometheus still scrapes $PLUGWIRE_NAME." >&2
    exit 1
    ;;
purge)
    # The series are hidden at once, and leave the disk when their blocks are next compacted or expire.
    api admin/tsdb/delete_series --data-urlencode "match[]={job=\"$PLUGWIRE_NAME\"}"
    front names | grep -qxF "$PLUGWIRE_NAME" || rm -f "/front/jobs/$PLUGWIRE_NAME" "/front/tenants/$PLUGWIRE_NAME"
    ;;
esac

#!/bin/sh
# shellcheck source=core/catalog/.shared/curl.sh
. /plugwire/curl.sh

endpoint=$PLUGWIRE_VALUE_ENDPOINT
need_url endpoint "$endpoint"

# `headers` has the form of OTEL_EXPORTER_OTLP_HEADERS: name=value pairs, with commas between and percent-encoded values.
: >headers
: >values
rest=${PLUGWIRE_VALUE_HEADERS-},
while [ -n "$rest" ]; do
    pair=$(printf '%s' "${rest%%,*}" | sed 's/^ *//; s/ *$//; s/^\([^ =]*\) *= */\1=/')
    rest=${rest#*,}
    case $pair in
    '') continue ;;
    [!=]*=*) ;;
    *) fail "\`headers\` must be name=value pairs, with commas between." ;;
    esac
    value=$(printf '%b' "$(printf '%s' "${pair#*=}" | sed -E 's/\\/\\\\/g; s/%([0-9A-Fa-f]{2})/\\x\1/g')")
    option header "${pair%%=*}: $value" >>headers
    printf '%s\n' "${pair#*=}" "$value" "${value##* }" >>values
done

# Plugwire masks `headers` only as a whole, and a server may quote one token.
mask() {
    tr -d '\000' <body | awk '
        FILENAME == "values" { if (length >= 4) secrets[++n] = $0; next }
        {
            for (i = 1; i <= n; i++) {
                for (done = ""; (at = index($0, secrets[i])); $0 = substr($0, at + length(secrets[i])))
                    done = done substr($0, 1, at - 1) "(secret)"
                $0 = done $0
            }
            print
        }' values - >masked
    mv masked body
}

# One resource with nothing in it, which is the same for each signal. Some servers refuse a request with no resource.
printf '\012\000' >message
# A server need not take all three signals.
for signal in logs metrics traces; do
    option url "${endpoint%/}/v1/$signal" >options
    cat headers >>options
    http --header 'Content-Type: application/x-protobuf' --data-binary @message
    case $status in 2??) exit ;; 404 | 405 | 501) [ ! -e telling ] || continue ;; esac
    cp body telling
    told=$status
done
mv telling body
status=$told
mask
refuse "The endpoint accepts no OTLP/HTTP export."

#!/bin/sh
# Identities are files in the filer, which S3 watches. All else is done over S3 with the edge's own login.
# shellcheck disable=SC3040
set -euo pipefail
export LC_ALL=C no_proxy='*'

identities=http://filer/etc/iam/identities
endpoint=http://127.0.0.1:8333
format='plugwire s3 dump 1'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

die() { echo "$*" >&2 && exit 1; }
filer() { curl -sS --unix-socket /run/seaweedfs/filer.sock "$@"; }

# s3 PATH ARGUMENT...: PATH follows the bucket's name, and is in the form that is signed, as older curls sign it as it is.
s3() {
    url=$endpoint/$PLUGWIRE_NAME$1
    shift
    curl -sS --globoff --path-as-is --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
        --config /dev/fd/3 "$@" "$url" 3<<EOF
user = "$PLUGWIRE_USER:$PLUGWIRE_PASSWORD"
EOF
}

# expect STATUS...: waits until a request for the bucket gets one of these, since S3 learns of a change a little later.
expect() {
    for _ in $(seq 300); do
        status=$(s3 '' --head -o /dev/null -w '%{http_code}')
        case " $* " in *" $status "*) return ;; esac
        sleep 0.1
    done
    die "S3 answers this login with status $status, not $*."
}

# keys PATH: prints the access keys of an identity or of a listing of them, as JSON, one on each line.
# The filer serves a file that it keeps inline as empty, so the content is taken from the metadata.
keys() {
    status=$(filer -o "$work/answer" -w '%{http_code}' -H 'Accept: application/json' "$identities/$1")
    case $status in 200) ;; 404) return 0 ;; *) die "The filer answers with status $status." ;; esac
    tr , '\n' <"$work/answer" | sed -n 's/^"Content":"\(.*\)"$/\1/p' |
        while read -r content; do echo "$content" | base64 -d; done | sed -n 's/^,*\({"access_key"\)/\1/p'
}

other_keys() { keys "$PLUGWIRE_NAME.json?metadata=true" | sed "/\"access_key\":\"$PLUGWIRE_USER\"/d" >"$work/keys"; }

store_keys() {
    if [ ! -s "$work/keys" ]; then
        filer -f -X DELETE "$identities/$PLUGWIRE_NAME.json"
        return
    fi
    {
        printf '{"name":"%s","actions":["Admin:%s"],"credentials":[\n' "$PLUGWIRE_NAME" "$PLUGWIRE_NAME"
        sed '1!s/^/,/' "$work/keys"
        echo ']}'
    } >"$work/identity"
    # S3 reads only files that are kept inline, as the filer does with a form but not with a PUT.
    filer -f -o /dev/null -F "file=@$work/identity" "$identities/$PLUGWIRE_NAME.json"
}

# element NAME KEEP: prints the text of each such element of the answer, percent-encoded but for the characters KEEP.
element() {
    tr '<' '\n' <"$work/answer" | sed -n "s/^$1>//p" | awk -v keep="$2" '
        BEGIN { for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i }
        {
            gsub(/&#34;/, "\""); gsub(/&#39;/, "\047"); gsub(/&lt;/, "<"); gsub(/&gt;/, ">")
            gsub(/&#x9;/, "\t"); gsub(/&#xA;/, "\n"); gsub(/&#xD;/, "\r"); gsub(/&amp;/, "\\&")
            for (i = 1; i <= length($0); i++) {
                c = substr($0, i, 1)
                if (c ~ /[A-Za-z0-9._~-]/ || index(keep, c)) printf "%s", c; else printf "%%%02X", code[c]
            }
            print ""
        }'
}

# Puts the bucket's keys in $work/keys, percent-encoded.
list() {
    token=
    : >"$work/keys"
    while :; do
        s3 "?${token:+continuation-token=$token&}encoding-type=url&list-type=2" -f -o "$work/answer"
        element Key %/+ | sed 's/+/%20/g' >>"$work/keys"
        grep -q '<IsTruncated>true' "$work/answer" || break
        token=$(element NextContinuationToken .)
        [ -n "$token" ] || die "The bucket's listing breaks off."
    done
}

grant() {
    other_keys
    printf '{"access_key":"%s","secret_key":"%s"}\n' "$PLUGWIRE_USER" "$PLUGWIRE_PASSWORD" >>"$work/keys"
    store_keys
    expect 200 404
    [ "$status" = 200 ] || s3 '' -f -X PUT
}

revoke() {
    other_keys
    store_keys
    # A bucket's policy may let anyone in, but an unknown key is refused before that is looked at.
    expect 403
}

purge() {
    filer -f -X DELETE "$identities/$PLUGWIRE_NAME.json"
    filer -f -X DELETE "http://filer/buckets/$PLUGWIRE_NAME?recursive=true"
}

logins() { keys '?limit=100000' | cut -d '"' -f 4; }

verify() {
    endpoint=http://$PLUGWIRE_HOST:$PLUGWIRE_PORT
    s3 '?list-type=2&max-keys=1' -f -o /dev/null
}

# For each object: a line with its size and key, its headers, an empty line and its bytes.
dump() {
    list
    echo "$format"
    : >"$work/gone"
    while read -r key; do
        : >"$work/body"
        status=$(s3 "/$key" -D "$work/headers" -o "$work/body" -w '%{http_code}')
        [ "$status" != 404 ] || { echo "$key" >>"$work/gone" && continue; }
        [ "$status" = 200 ] || die "S3 answers with status $status for $key."
        echo "$(stat -c %s "$work/body") $key"
        tr -d '\r' <"$work/headers" |
            awk 'tolower($0) ~ /^(content-(type|encoding|language|disposition)|cache-control|expires|x-amz-meta-[^:]*): ./'
        echo
        cat "$work/body"
    done <"$work/keys"
    # An object may have been deleted meanwhile, but then it is no longer listed.
    if [ -s "$work/gone" ]; then
        list
        ! grep -xFf "$work/gone" "$work/keys" >&2 || die "These objects are listed, but could not be read."
    fi
    echo end
}

# Unlike head, dd reads no further than it is asked to.
take() { [ "$1" = 0 ] || [ "$2" = 0 ] || dd bs="$1" count="$2" iflag=fullblock 2>/dev/null; }

# The whole dump is unpacked first, so that a broken one changes nothing.
restore() {
    { read -r line && [ "$line" = "$format" ]; } || die "This is not a dump of a bucket."
    count=0
    : >"$work/wanted"
    while :; do
        read -r size key || die "The dump is cut short."
        [ "$size" != end ] || break
        case $size in '' | *[!0-9]*) die "The dump is damaged." ;; esac
        case $key in '' | *[!A-Za-z0-9._~%/-]*) die "The dump is damaged." ;; esac
        count=$((count + 1))
        echo "$key" >>"$work/wanted"
        while read -r line && [ -n "$line" ]; do printf '%s\n' "$line"; done >"$work/$count.headers"
        { take 1048576 $((size / 1048576)) && take $((size % 1048576)) 1; } >"$work/$count"
    done

    list
    while read -r key; do s3 "/$key" -f -X DELETE; done <"$work/keys"
    count=0
    while read -r key; do
        count=$((count + 1))
        case $key in
        # A folder's marker. Given a file, curl would add that file's name to the key.
        */) s3 "/$key" -f -o /dev/null -H "@$work/$count.headers" -X PUT -H 'Content-Length: 0' ;;
        *) s3 "/$key" -f -o /dev/null -H "@$work/$count.headers" -T "$work/$count" ;;
        esac
        rm "$work/$count"
    done <"$work/wanted"
}

"$1"

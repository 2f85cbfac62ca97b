# shellcheck shell=sh
# What the checks of outside services share. Options reach curl in a file, which keeps secrets out of its arguments.
set -eu
cd "$(mktemp -d)"

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# option NAME VALUE: a line of curl's configuration.
option() {
    case $2 in *[[:cntrl:]]*) fail "A value for curl's \`$1\` has a line break or another control character." ;; esac
    printf '%s = "%s"\n' "$1" "$(printf '%s' "$2" | sed 's/[\\"]/\\&/g')"
}

# need_url NAME VALUE
need_url() {
    case $2 in http://?* | https://?*) ;; *) fail "\`$1\` must start with https:// or http://." ;; esac
}

# call ARGUMENT...: runs curl with the file `options`, and puts the answer in the file `body`.
call() {
    if [ -n "${PLUGWIRE_VALUE_CA-}" ]; then
        printf '%s\n' "$PLUGWIRE_VALUE_CA" >ca.pem
        set -- --cacert ca.pem "$@"
    fi
    : >body
    curl --silent --show-error --globoff --connect-timeout 20 --max-time 30 --config options --output body "$@"
}

# http ARGUMENT...: a call that sets `status`, and ends the check if there is no answer.
http() {
    status=$(call --proto '=http,https' --write-out '%{http_code}' "$@") || exit
}

# refuse SENTENCE: ends the check with the server's words. They are not cut, since half a secret would not be masked.
refuse() {
    fail "$1 It answered with status $status:" "$(tr '\000-\011\013-\037' ' ' <body)"
}

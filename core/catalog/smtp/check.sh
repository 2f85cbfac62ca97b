#!/bin/sh
# shellcheck source=core/catalog/.shared/curl.sh
. /plugwire/curl.sh

host=$PLUGWIRE_VALUE_HOST user=${PLUGWIRE_VALUE_USER-} password=${PLUGWIRE_VALUE_PASSWORD-}
case ${PLUGWIRE_VALUE_TLS:-starttls} in
starttls) scheme=smtp port=587 && set -- --ssl-reqd ;;
tls) scheme=smtps port=465 ;;
none) scheme=smtp port=587 ;;
*) fail "\`tls\` must be starttls, tls or none." ;;
esac
port=${PLUGWIRE_VALUE_PORT:-$port}
case $host in '' | *[!A-Za-z0-9._-]*) fail "\`host\` must be a host's name or IPv4 address, with no port." ;; esac
case $port in *[!0-9]*) fail "\`port\` must be a number." ;; esac
[ "${user:+set}" = "${password:+set}" ] || fail "Set both \`user\` and \`password\`, or neither."

option url "$scheme://$host:$port" >options
[ -z "$user" ] || option user "$user:$password" >>options
# Only the trace has the server's replies. Its other lines have the password, in a form that would not be masked.
call "$@" --request NOOP --verbose 2>trace || fail "$(grep -E '^(< [45][0-9][0-9]|curl: )' trace | tr -d '\r')"
# Where no login is offered, curl goes on without one.
[ -z "$user" ] || grep -q '^< 235' trace || fail "The server offers no login that could be tried. Check \`tls\` and \`port\`."

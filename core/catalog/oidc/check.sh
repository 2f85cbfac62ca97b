#!/bin/sh
# shellcheck source=core/catalog/.shared/curl.sh
. /plugwire/curl.sh

# field NAME: a text of the JSON answer. The aliases repeat the endpoints' names.
field() {
    tr -d '\r\n\t' <body | sed 's/"mtls_endpoint_aliases" *: *{[^}]*}//' | grep -o "\"$1\" *: *\"[^\"]*\"" |
        sed -n '1 { s/^[^:]*: *"//; s/"$//; s|\\/|/|g; p; }'
}

issuer=$PLUGWIRE_VALUE_ISSUER
need_url issuer "$issuer"
option url "${issuer%/}/.well-known/openid-configuration" >options
http
named=$(field issuer) endpoint=$(field token_endpoint)
if [ "$status" != 200 ] || [ -z "$named" ] || [ -z "$endpoint" ]; then
    refuse "The issuer has no discovery document."
fi
[ "$named" = "$issuer" ] || fail "The provider calls its issuer \`$named\`. Clients compare it exactly, so use that."
case $issuer in https:*) [ "${endpoint%%:*}" = https ] || fail "The token endpoint $endpoint is not HTTPS." ;; esac

# Redeems a code that does not exist. A provider objects to the code, or first to the client. Of one that looks at the
# code first, this tells nothing.
is_refused() {
    option url "$endpoint" >>options
    http --data 'grant_type=authorization_code&code=plugwire-check&redirect_uri=https%3A%2F%2Fplugwire.invalid%2F'
    case $status:$(field error):$(field error_description) in
    401:* | *:invalid_client:* | *:unauthorized_client:*secret* | *:unauthorized_client:*credentials*) ;;
    *) return 1 ;;
    esac
}

# A client may be registered for only one of the two ways to send its secret.
option user "$PLUGWIRE_VALUE_CLIENT_ID:$PLUGWIRE_VALUE_CLIENT_SECRET" >options
is_refused || exit 0
option data-urlencode "client_id=$PLUGWIRE_VALUE_CLIENT_ID" >options
option data-urlencode "client_secret=$PLUGWIRE_VALUE_CLIENT_SECRET" >>options
is_refused || exit 0
refuse "The provider refuses \`client_id\` and \`client_secret\`."

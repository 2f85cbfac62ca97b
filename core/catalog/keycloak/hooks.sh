#!/bin/bash
# Usage: hooks.sh health|grant|verify|logins|revoke|purge
# Bash speaks HTTP itself: the image has no curl, and kcadm.sh starts a JVM for each request.
set -euo pipefail
export LC_ALL=C # Lengths are in bytes.

readonly prefix=${KC_HTTP_RELATIVE_PATH:-/} form=application/x-www-form-urlencoded page=100
token=

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# request METHOD PATH TYPE BODY: sets `answer`, or fails. In HTTP/1.0 no answer is chunked.
request() {
    local status line headers=('Host: 127.0.0.1:8080' "Content-Type: $3" "Content-Length: ${#4}")
    [[ -z $token ]] || headers+=("Authorization: Bearer $token")
    exec 3<>/dev/tcp/127.0.0.1/8080
    printf '%s\r\n' "$1 ${prefix%/}$2 HTTP/1.0" "${headers[@]}" '' >&3
    printf '%s' "$4" >&3
    read -r -t 60 _ status _ <&3 || fail "Keycloak did not answer $1 $2."
    while read -r line && [[ $line != $'\r' ]]; do :; done <&3
    answer=$(cat <&3)
    exec 3>&-
    [[ $status == 2* ]] || fail "Keycloak answered $1 $2 with status $status: $answer"
}

# admin METHOD PATH [JSON]
admin() {
    if [[ -z $token ]]; then
        local secret
        secret=$(printf '%s' "$KC_BOOTSTRAP_ADMIN_CLIENT_SECRET" | od -An -vtx1 | tr -d '\n' | tr ' ' %)
        request POST /realms/master/protocol/openid-connect/token "$form" \
            "grant_type=client_credentials&client_id=$KC_BOOTSTRAP_ADMIN_CLIENT_ID&client_secret=$secret"
        [[ $answer =~ \"access_token\":\"([^\"]+)\" ]] || fail "Keycloak gave no token."
        token=${BASH_REMATCH[1]}
    fi
    request "$1" "/admin/realms/apps/$2" application/json "${3-}"
}

# find_client CLIENT_ID: sets `client` to its internal id, or to nothing.
find_client() {
    admin GET "clients?clientId=$1"
    client=
    if [[ $answer =~ \"id\":\"([^\"]+)\",\"clientId\":\"$1\" ]]; then client=${BASH_REMATCH[1]}; fi
}

# Sets `scope` to the id of the edge's client scope, or to nothing.
find_scope() {
    admin GET client-scopes
    scope=
    if [[ $answer =~ \"id\":\"([^\"]+)\",\"name\":\"$PLUGWIRE_NAME\" ]]; then scope=${BASH_REMATCH[1]}; fi
}

# Sets `clients` to the client id of each client.
list_clients() {
    local part first
    clients=()
    for ((first = 0; ${#clients[@]} == first; first += page)); do
        admin GET "clients?first=$first&max=$page"
        while read -r part; do
            if [[ $part =~ ^\"clientId\":\"(.*) ]]; then clients+=("${BASH_REMATCH[1]%\"}"); fi
        done < <(tr , '\n' <<<"$answer")
    done
}

delete_client() {
    find_client "$1"
    [[ -z $client ]] || admin DELETE "clients/$client"
}

grant() {
    local plain='[A-Za-z0-9._~%:@+=,/-]' paths path url redirects='' logouts=''
    mapfile -t paths <<<"${PLUGWIRE_PARAM_CALLBACK_PATHS:-/*}"
    for path in "${paths[@]}"; do
        [[ $path =~ ^/$plain*\*?$ ]] || fail "\`$path\` is no callback path. Write one such as /oauth/callback or /auth/*."
    done
    while read -r url; do
        # Keycloak has no wildcard for hostnames.
        [[ $url && $url != *://\** ]] || continue
        [[ $url =~ ^https?://$plain+$ ]] || fail "\`$url\` cannot be a redirect URL."
        url=${url%/}
        for path in "${paths[@]}"; do redirects+=",\"$url$path\""; done
        logouts+="##$url##$url/*"
    done <<<"${PLUGWIRE_PARAM_APP_URLS-}"

    find_scope
    if [[ -z $scope ]]; then
        admin POST client-scopes '{"name": "'"$PLUGWIRE_NAME"'", "protocol": "openid-connect",
            "attributes": {"include.in.token.scope": "false", "display.on.consent.screen": "false"}}'
        find_scope
    fi

    # With full scope, an app would get all of a user's roles, an administrator's among them.
    local settings='{"clientId": "'$PLUGWIRE_USER'", "secret": "'$PLUGWIRE_PASSWORD'", "enabled": true,
        "protocol": "openid-connect", "publicClient": false, "clientAuthenticatorType": "client-secret",
        "standardFlowEnabled": true, "implicitFlowEnabled": false, "directAccessGrantsEnabled": false,
        "serviceAccountsEnabled": false, "fullScopeAllowed": false,
        "redirectUris": ['${redirects#,}'], "webOrigins": ["+"],
        "attributes": {"post.logout.redirect.uris": "'${logouts#'##'}'"}}'
    find_client "$PLUGWIRE_USER"
    if [[ $client ]]; then
        admin PUT "clients/$client" "$settings"
    else
        admin POST clients "$settings"
        find_client "$PLUGWIRE_USER"
    fi
    admin PUT "clients/${client:?}/default-client-scopes/${scope:?}"
}

case $1 in
health) request GET /realms/apps/.well-known/openid-configuration "$form" '' ;;
grant) grant ;;
verify)
    # Only a client that has logged in may ask about a token.
    request POST /realms/apps/protocol/openid-connect/token/introspect "$form" \
        "client_id=$PLUGWIRE_USER&client_secret=$PLUGWIRE_PASSWORD&token=none"
    ;;
logins)
    list_clients
    for name in "${clients[@]}"; do
        if [[ $name =~ ^[a-z0-9]+u[0-9a-f]{7}$ ]]; then echo "$name"; fi
    done
    ;;
revoke) delete_client "$PLUGWIRE_USER" ;;
purge)
    list_clients
    for name in "${clients[@]}"; do
        if [[ $name =~ ^${PLUGWIRE_NAME}u[0-9a-f]{7}$ ]]; then delete_client "$name"; fi
    done
    find_scope
    [[ -z $scope ]] || admin DELETE "client-scopes/$scope"
    ;;
*) fail "There is no hook \`$1\`." ;;
esac

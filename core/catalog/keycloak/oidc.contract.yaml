image: caddy:2.11.2-alpine
params: { callback_paths: [/callback] }

# The endpoint comes from the discovery document. Only a client that has logged in is told that a token is not active.
login:
  - sh
  - -ec
  - |
    document=$(curl -fsS "$OIDC_DISCOVERY_URL")
    echo "$document" | grep -qF "\"issuer\":\"$OIDC_ISSUER\""
    endpoint=$(echo "$document" | grep -o '"introspection_endpoint":"[^"]*' | head -n 1 | cut -d '"' -f 4)
    curl -fsS -u "$OIDC_CLIENT_ID:$OIDC_CLIENT_SECRET" -d token=none "$endpoint" | grep -q '"active":false'

skip:
  data: A client stores nothing. Users belong to the realm.
  isolation: All apps share the realm's users, and a client has no data.
  sessions: HTTP has no session. A client's refresh tokens end with it.
  backup: All is in Keycloak's database, which is backed up through its own `sql` edge.
  purge: A client has no data that it could read back.

# A client that is registered at an OpenID Connect provider. All consumers share it.
service: caddy
port: 443
provides: [identity]
function: its users' sign-in
# Another provider has other users.
holds_data: true
params: [app_urls, callback_paths]
values:
  issuer: required
  client_id: required
  client_secret: required
  scopes: optional
  ca: optional

outputs:
  type: oidc
  issuer: "{{ vars.issuer }}"
  discovery_url: "{{ vars.issuer | trim('/') }}/.well-known/openid-configuration"
  client_id: "{{ vars.client_id }}"
  client_secret: "{{ vars.client_secret }}"
  scopes: "{{ vars.scopes or 'openid profile email' }}"
  ca: "{{ vars.ca or '' }}"

env:
  OIDC_ISSUER: "{{ issuer }}"
  OIDC_DISCOVERY_URL: "{{ discovery_url }}"
  OIDC_CLIENT_ID: "{{ client_id }}"
  OIDC_CLIENT_SECRET: "{{ client_secret }}"
  OIDC_SCOPES: "{{ scopes }}"

check: [sh, /plugwire/check.sh]

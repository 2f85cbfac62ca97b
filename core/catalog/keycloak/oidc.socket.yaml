# All apps share the realm `apps`, and so its users and their sign-in. Each login is a client, and a user's `sub` is the
# same for all clients. A client scope with the edge's name is on each of its clients, so the mappers and roles that an
# administrator puts there outlive a rotation.
service: keycloak
port: 8080
provides: [identity]
function: its users' sign-in
params: [app_urls, callback_paths]

outputs:
  type: oidc
  issuer: >-
    {%- set public = app.urls | items | map('last') | reject('startingwith', 'http://*') | reject('startingwith', 'https://*') | first -%}
    {{ public | trim('/') if public else 'http://' ~ host ~ ':' ~ port }}/realms/apps
  # Over the edge, since a container may not reach or trust the public URL.
  discovery_url: >-
    {%- set public = app.urls | items | map('last') | reject('startingwith', 'http://*') | reject('startingwith', 'https://*') | first -%}
    http://{{ host }}:{{ port }}{% for part in ((public or '') | split('/'))[3:] if part %}/{{ part }}{% endfor %}/realms/apps/.well-known/openid-configuration
  client_id: "{{ user }}"
  client_secret: "{{ password }}"
  scopes: openid profile email

env:
  OIDC_ISSUER: "{{ issuer }}"
  OIDC_DISCOVERY_URL: "{{ discovery_url }}"
  OIDC_CLIENT_ID: "{{ client_id }}"
  OIDC_CLIENT_SECRET: "{{ client_secret }}"
  OIDC_SCOPES: "{{ scopes }}"

grant: [bash, /plugwire/hooks.sh, grant]
verify: [bash, /plugwire/hooks.sh, verify]
logins: [bash, /plugwire/hooks.sh, logins]
revoke: [bash, /plugwire/hooks.sh, revoke]
purge: [bash, /plugwire/hooks.sh, purge]

needs: [sql]
generate: [KEYCLOAK_ADMIN_PASSWORD, KEYCLOAK_HOOK_SECRET]
# Users, clients and keys are in its database.
data: {}
memory: 700m

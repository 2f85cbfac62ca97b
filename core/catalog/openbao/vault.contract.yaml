x-client: &client |
  export VAULT_MAX_RETRIES=0
  VAULT_TOKEN=$(bao write -field=token auth/approle/login role_id="$VAULT_ROLE_ID" secret_id="$VAULT_SECRET_ID") || exit
  export VAULT_TOKEN
  eval "$0"

write: [sh, -c, *client, 'bao kv put -mount="$VAULT_KV_MOUNT" "$KEY" value="$VALUE"']
read: [sh, -c, *client, 'bao kv get -mount="$VAULT_KV_MOUNT" -field=value "$KEY"']
login: [sh, -c, *client, "true"]
# The session is the token.
hold: [sh, -c, *client, 'use() { bao read "$VAULT_KV_MOUNT/config" >/dev/null; }; use && echo open && while use; do sleep 0.5; done']

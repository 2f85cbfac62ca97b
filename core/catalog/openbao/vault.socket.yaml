# Each edge gets a key-value engine (version 2) at its name. Its user is an AppRole, with a policy of its own.
service: openbao
port: 8200
provides: [secrets, openbao]
function: its secrets
params: []

outputs:
  type: vault
  path: "{{ name }}"
  url: "http://{{ host }}:{{ port }}"

# OpenBao's clients read these too.
env:
  VAULT_ADDR: "{{ url }}"
  VAULT_ROLE_ID: "{{ user }}"
  VAULT_SECRET_ID: "{{ password }}"
  VAULT_KV_MOUNT: "{{ name }}"

grant: [/openbao.sh, grant]
revoke: [/openbao.sh, revoke]
purge: [/openbao.sh, purge]
logins: [/openbao.sh, logins]
verify: [/openbao.sh, verify]
dump: [/openbao.sh, dump]
restore: [/openbao.sh, restore]
shell: [/openbao.sh, shell]

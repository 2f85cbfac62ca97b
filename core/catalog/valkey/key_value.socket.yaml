# Nothing is evicted: at max_memory, writes fail. On a shared instance, keys and channels must start with the prefix.
service: valkey
port: 6379
provides: [valkey, redis]
function: its key-value store
params: [max_memory, keyspace_events]

outputs:
  type: redis
  url: "redis://{{ user }}:{{ password }}@{{ host }}:{{ port }}"
  prefix: "{% if not sole %}{{ name }}:{% endif %}"

env:
  REDIS_URL: "{{ url }}"
  REDIS_HOST: "{{ host }}"
  REDIS_PORT: "{{ port }}"
  REDIS_USERNAME: "{{ user }}"
  REDIS_PASSWORD: "{{ password }}"
  REDIS_PREFIX: "{{ prefix }}"
  VALKEY_URL: "{{ url }}"

grant: [/plugwire/valkey.sh, grant, key_value]
revoke: [/plugwire/valkey.sh, revoke]
purge: [/plugwire/valkey.sh, purge]
logins: [/plugwire/valkey.sh, logins]
verify: [/plugwire/valkey.sh, verify]
dump: [/plugwire/valkey.sh, dump]
restore: [/plugwire/valkey.sh, restore]
shell: [/plugwire/valkey.sh, shell]

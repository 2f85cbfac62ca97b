# Each edge gets a bucket, owned by an identity of the same name. The edge's user is one of that identity's access keys.
service: caddy
port: 8333
provides: [object_storage]
function: its object storage
params: []

outputs:
  type: s3
  bucket: "{{ name }}"
  region: us-east-1
  url: "http://{{ host }}:{{ port }}"

env:
  AWS_ACCESS_KEY_ID: "{{ user }}"
  AWS_SECRET_ACCESS_KEY: "{{ password }}"
  AWS_REGION: "{{ region }}"
  AWS_DEFAULT_REGION: "{{ region }}"
  AWS_ENDPOINT_URL: "{{ url }}"
  AWS_ENDPOINT_URL_S3: "{{ url }}"
  AWS_BUCKET: "{{ name }}"

grant: [/hooks.sh, grant]
revoke: [/hooks.sh, revoke]
purge: [/hooks.sh, purge]
logins: [/hooks.sh, logins]
verify: [/hooks.sh, verify]
dump: [/hooks.sh, dump]
restore: [/hooks.sh, restore]

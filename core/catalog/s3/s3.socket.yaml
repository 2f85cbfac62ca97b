# A bucket at Amazon S3 or at a service like it. All consumers share it and its keys.
service: caddy
port: 443
provides: [object_storage]
function: its object storage
holds_data: true
params: []
values:
  bucket: required
  access_key_id: required
  secret_access_key: required
  endpoint: optional
  region: optional
  ca: optional

outputs:
  type: s3
  bucket: "{{ vars.bucket }}"
  region: "{{ vars.region or 'us-east-1' }}"
  url: >-
    {{ (vars.endpoint or 'https://s3.' ~ (vars.region or 'us-east-1') ~ '.amazonaws.com')
    | trim('/') }}
  user: "{{ vars.access_key_id }}"
  password: "{{ vars.secret_access_key }}"
  ca: "{{ vars.ca or '' }}"

env:
  AWS_ACCESS_KEY_ID: "{{ user }}"
  AWS_SECRET_ACCESS_KEY: "{{ password }}"
  AWS_REGION: "{{ region }}"
  AWS_DEFAULT_REGION: "{{ region }}"
  AWS_ENDPOINT_URL: "{{ url }}"
  AWS_ENDPOINT_URL_S3: "{{ url }}"
  AWS_BUCKET: "{{ bucket }}"

check: [sh, /plugwire/check.sh]

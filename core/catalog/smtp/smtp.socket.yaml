# A server that sends mail. All consumers share its login.
service: caddy
port: "{{ 465 if (vars.tls or '') == 'tls' else 587 }}"
function: the sending of its mail
holds_data: false
params: []
values:
  host: required
  port: optional
  tls: optional
  user: optional
  password: optional
  from: optional
  ca: optional

outputs:
  type: smtp
  tls: "{{ vars.tls or 'starttls' }}"
  user: "{{ vars.user or '' }}"
  password: "{{ vars.password or '' }}"
  from: "{{ vars.from or '' }}"
  url: >-
    {%- set user = vars.user or '' -%}
    smtp{{ 's' if (vars.tls or '') == 'tls' else '' }}://
    {%- if user %}{{ user | urlencode }}:{{ (vars.password or '') | urlencode }}@{% endif %}{{ host }}:{{ port }}
  ca: "{{ vars.ca or '' }}"

env:
  SMTP_URL: "{{ url }}"
  SMTP_HOST: "{{ host }}"
  SMTP_PORT: "{{ port }}"
  SMTP_TLS: "{{ tls }}"
  SMTP_USER: "{{ user }}"
  SMTP_PASSWORD: "{{ password }}"
  SMTP_FROM: "{{ from }}"

check: [sh, /plugwire/check.sh]

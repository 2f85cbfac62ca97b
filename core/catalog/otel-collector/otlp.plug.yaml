# Where all else goes, by OTLP over HTTP: another collector, or a connection with the value `endpoint` (the URL before
# /v1/…). Its secret `authorization`, if any, is sent in the header that its value `header` names, by default that one.
services: [otel-collector]
env: {}

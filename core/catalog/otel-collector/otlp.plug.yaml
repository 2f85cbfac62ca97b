# Where all else goes, by OTLP over HTTP: another collector, or a connection from builtin:otlp.
services: [otel-collector]
env: {}

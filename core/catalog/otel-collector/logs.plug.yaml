# Where logs go.
services: [otel-collector]
env: {}

# Where traces go.
services: [otel-collector]
env: {}

# This only makes Tempo believe X-Scope-OrgID, which the front sets.
multitenancy_enabled: true

server:
  http_listen_port: 3200
  # At `info`, every query's text is logged.
  log_level: warn

distributor:
  receivers:
    otlp:
      protocols:
        grpc: { endpoint: "0.0.0.0:4317" }
        http: { endpoint: "0.0.0.0:4318" }

storage:
  trace:
    backend: local
    local: { path: /var/tempo/blocks }
    wal: { path: /var/tempo/wal }

overrides:
  defaults:
    compaction:
      block_retention: ${RETENTION}

usage_report:
  reporting_enabled: false

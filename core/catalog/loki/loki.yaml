# This only makes Loki believe X-Scope-OrgID, which the front sets.
auth_enabled: true

server:
  http_listen_port: 3100
  # At `info`, every query's text is logged.
  log_level: warn

common:
  path_prefix: /loki
  instance_addr: 127.0.0.1
  replication_factor: 1
  ring:
    kvstore: { store: inmemory }
  storage:
    filesystem: { chunks_directory: /loki/chunks, rules_directory: /loki/rules }

# Stored data depends on this period. Never change it; add a later one.
schema_config:
  configs:
    - from: 2024-01-01
      schema: v13
      store: tsdb
      object_store: filesystem
      index: { prefix: index_, period: 24h }

ingester:
  lifecycler:
    # There are no peers to wait for.
    min_ready_duration: 0s

querier:
  multi_tenant_queries_enabled: true

compactor:
  retention_enabled: true
  delete_request_store: filesystem
  delete_request_cancel_period: 5m

analytics:
  reporting_enabled: false

services:
  # Its image has nothing that could run a health check, so the front's sends it an empty export.
  otel-collector:
    image: otel/opentelemetry-collector:0.159.0
    restart: unless-stopped
    command: [--config, /etc/otelcol/collector.yaml]
    volumes:
      - ./collector.yaml:/etc/otelcol/collector.yaml:ro
    networks:
      default:
        aliases: [behind.front.internal]
    # It sits on the networks of the providers that it sends to.
    sysctls:
      net.ipv4.ip_forward: 0
    # This driver bounds the log, which gets what has nowhere else to go.
    logging:
      driver: local

  caddy:
    extends: { file: front.yaml, service: caddy }
    depends_on: [otel-collector]
    environment:
      FRONT_PORT: 4318
    healthcheck:
      test: [CMD, front, health, --json, "{}", "http://behind.front.internal:4318/v1/traces"]
      start_period: 1m

volumes:
  logins:

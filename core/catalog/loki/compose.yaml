services:
  loki:
    image: grafana/loki:3.7.6
    restart: unless-stopped
    command: [-config.file=/etc/loki/loki.yaml, "-store.retention=${RETENTION:-30d}"]
    volumes:
      - data:/loki
      - ./loki.yaml:/etc/loki/loki.yaml:ro
    networks:
      default:
        aliases: [behind.front.internal]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /usr/bin/loki, -health]
      interval: 10s
      timeout: 10s
      retries: 6
      start_period: 10m

  caddy:
    extends: { file: front.yaml, service: caddy }
    depends_on: [loki]
    environment:
      FRONT_PORT: 3100
    healthcheck:
      test: [CMD, front, health, "http://behind.front.internal:3100/ready"]

volumes:
  data:
  logins:

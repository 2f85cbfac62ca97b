services:
  tempo:
    image: grafana/tempo:3.0.3
    restart: unless-stopped
    command: [-target=all, -config.file=/etc/tempo.yaml, -config.expand-env=true]
    environment:
      RETENTION: ${RETENTION:-14d}
    volumes:
      - data:/var/tempo
      - ./tempo.yaml:/etc/tempo.yaml:ro
    networks:
      default:
        aliases: [behind.front.internal]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /tempo, -health]
      interval: 10s
      timeout: 10s
      retries: 6
      start_period: 10m

  caddy:
    extends: { file: front.yaml, service: caddy }
    depends_on: [tempo]
    environment:
      FRONT_PORT: 3200
    healthcheck:
      test: [CMD, front, health, "http://behind.front.internal:3200/ready"]

volumes:
  data:
  logins:

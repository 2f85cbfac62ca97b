services:
  prometheus:
    image: prom/prometheus:v3.14.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=${RETENTION:-15d}
      # For purge. The front passes none of it on.
      - --web.enable-admin-api
    volumes:
      - data:/prometheus
      - targets:/targets:ro
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
    networks:
      default:
        aliases: [behind.front.internal]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

  caddy:
    extends: { file: front.yaml, service: caddy }
    command: [scrape, run]
    depends_on: [prometheus]
    environment:
      FRONT_PORT: 9090
      SCRAPER_TOKEN: ${SCRAPER_TOKEN:?}
    volumes:
      - targets:/targets
      - ./scrape.sh:/usr/local/bin/scrape:ro
    healthcheck:
      test: [CMD, front, health, "http://behind.front.internal:9090/-/ready"]

volumes:
  data:
  logins:
  targets:

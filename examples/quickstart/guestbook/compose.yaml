services:
  web:
    # The PostgreSQL image has all that this app needs: a shell, nc and psql.
    image: ${IMAGE:-postgres:18.3-alpine}
    command: [nc, -ll, -p, "3000", -e, sh, /app/respond.sh]
    init: true
    restart: unless-stopped
    volumes:
      - ./app:/app:ro
    # Covers the image's data volume, which this app has no use for.
    tmpfs:
      - /var/lib/postgresql
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/health"]
      interval: 10s
      timeout: 5s

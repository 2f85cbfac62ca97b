services:
  postgres:
    image: postgres:18.3-alpine
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      # The image's own path has the major version in it, so another version would start empty beside the data.
      PGDATA: /var/lib/postgresql/cluster
      # The image trusts loopback by default, which would let `verify` pass with any password.
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    volumes:
      - data:/var/lib/postgresql
    shm_size: 256m
    stop_grace_period: 60s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      # Over TCP: the server that initialises the data listens only on the Unix socket.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1, --username, postgres]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:

services:
  valkey:
    image: valkey/valkey:9.1.0-alpine
    restart: unless-stopped
    command: [/plugwire/valkey.sh, start]
    environment:
      VALKEY_ADMIN_PASSWORD: ${VALKEY_ADMIN_PASSWORD:?}
    volumes:
      - data:/data
      - ./valkey.sh:/plugwire/valkey.sh:ro
    stop_grace_period: 60s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      test: [CMD, /plugwire/valkey.sh, health]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:

# A front is the only service on its consumers' networks. It reaches the server by the alias behind.front.internal,
# because the server's own name may also be a name on one of those networks.
services:
  caddy:
    image: caddy:2.11.2-alpine
    restart: unless-stopped
    command: [front, run]
    volumes:
      - logins:/front
      - ./front.sh:/usr/local/bin/front:ro
      - ./front.caddyfile:/etc/front/Caddyfile:ro
      - ./routes.caddyfile:/etc/front/routes.caddyfile:ro
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    # This driver bounds the log, which has a line for each request that fails.
    logging:
      driver: local
    healthcheck:
      interval: 10s
      timeout: 10s
      retries: 6
      start_period: 10m

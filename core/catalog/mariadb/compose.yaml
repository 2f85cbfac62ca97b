services:
  mariadb:
    image: mariadb:10.11.18
    restart: unless-stopped
    # Consumers cannot change these themselves. A restore needs packets of twice the largest binary value.
    command: [mariadbd, --event-scheduler=ON, --max-allowed-packet=1G]
    environment:
      MARIADB_ROOT_PASSWORD: ${MARIADB_ROOT_PASSWORD:?}
      # By default, root may log in from the network.
      MARIADB_ROOT_HOST: localhost
      MARIADB_AUTO_UPGRADE: "1"
    volumes:
      - data:/var/lib/mysql
      - ./mariadb.sh:/plugwire/mariadb.sh:ro
    stop_grace_period: 60s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      test: [CMD, /plugwire/mariadb.sh, health]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:

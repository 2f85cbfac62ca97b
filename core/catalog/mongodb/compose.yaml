services:
  mongodb:
    # Release 8 crashes or refuses to start on Linux kernels from 6.19 to at least 7.0.13.
    image: mongo:7.0.34-jammy
    restart: unless-stopped
    command: [/plugwire/mongodb.sh, start, --wiredTigerCacheSizeGB, "${CACHE_GB:-1}"]
    environment:
      MONGO_INITDB_ROOT_USERNAME: root
      MONGO_INITDB_ROOT_PASSWORD: ${MONGODB_ROOT_PASSWORD:?}
    volumes:
      - data:/data/db
      # Unused, but the image would otherwise leave an anonymous volume here.
      - config:/data/configdb
      - ./mongodb.sh:/plugwire/mongodb.sh:ro
      - ./admin.js:/plugwire/admin.js:ro
      - ./mongosh.conf:/etc/mongosh.conf:ro
    stop_grace_period: 60s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      test: [CMD, /plugwire/mongodb.sh, health]
      interval: 10s
      timeout: 60s
      retries: 6
      start_period: 10m

volumes:
  data:
  config:

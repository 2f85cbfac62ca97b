services:
  # SeaweedFS opens a gRPC port, which takes new identities from anyone, on the same address as S3. So it has no
  # network at all, and Caddy reaches it through Unix sockets.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    network_mode: none
    command:
      - server
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      # Each bucket has volumes of its own. They are not preallocated, so their number need not fit the disk.
      - -volume.max=100000
      - -volume.preStopSeconds=0
      - -filer.localSocket=/tmp/filer.sock
      - -s3
      - -s3.localSocket=/tmp/s3.sock
      - -s3.iam=false
      - -s3.port.iceberg=0
    environment:
      # S3 is open to all while it has no identity. Nothing uses this one.
      AWS_ACCESS_KEY_ID: admin
      AWS_SECRET_ACCESS_KEY: ${ADMIN_SECRET_KEY:?}
      WEED_MASTER_VOLUME_GROWTH_COPY_1: 1
    volumes:
      - data:/data
      - sockets:/tmp
    # It would wait 30 s for an idle connection of its own. What it has acknowledged is already in its files.
    stop_grace_period: 3s
    healthcheck:
      # S3 answers before the master knows of the volume server, when it can neither store nor find an object.
      test:
        - CMD-SHELL
        - >-
          curl -fsS --unix-socket /tmp/s3.sock http://s3/healthz &&
          curl -fsS --noproxy '*' http://127.0.0.1:9333/dir/status | grep -q '"Url"'
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

  caddy:
    image: caddy:2.11.2-alpine
    restart: unless-stopped
    depends_on: [seaweedfs]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ./hooks.sh:/hooks.sh:ro
      - sockets:/run/seaweedfs
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8333/healthz"]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:
  sockets:

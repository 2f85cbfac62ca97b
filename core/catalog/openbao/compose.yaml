services:
  openbao:
    image: openbao/openbao:2.6.2
    restart: unless-stopped
    entrypoint: [/openbao.sh, serve]
    environment:
      UNSEAL_SECRET: ${UNSEAL_SECRET:?}
    volumes:
      - data:/openbao/file
      - ./openbao.hcl:/openbao.hcl:ro
      - ./openbao.sh:/openbao.sh:ro
    # The image would make a nameless volume of it.
    tmpfs: [/openbao/logs]
    # A core dump would hold the keys.
    ulimits:
      core: 0
    stop_grace_period: 30s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      # The status is 200 only once it is unsealed and active.
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8200/v1/sys/health"]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:

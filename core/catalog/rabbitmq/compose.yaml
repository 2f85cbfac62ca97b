services:
  rabbitmq:
    image: rabbitmq:4.2.5-alpine
    restart: unless-stopped
    # The preflight needs the version that last had the data, which RabbitMQ does not record.
    command: [sh, -c, 'echo "$$RABBITMQ_VERSION" >/var/lib/rabbitmq/version && exec docker-entrypoint.sh rabbitmq-server']
    environment:
      # The data is filed under the node's name, which by default changes with the container.
      RABBITMQ_NODENAME: rabbit@localhost
      # Erlang's own ports give full control. The flags also reach the command-line tools, which listen too.
      ERL_EPMD_ADDRESS: 127.0.0.1
      ERL_AFLAGS: -kernel inet_dist_use_interface {127,0,0,1}
    volumes:
      - data:/var/lib/rabbitmq
      - ./rabbitmq.conf:/etc/rabbitmq/conf.d/90-plugwire.conf:ro
      - ./definitions.json:/etc/rabbitmq/definitions.json:ro
      - ./enabled_plugins:/etc/rabbitmq/enabled_plugins:ro
      - ./hooks.sh:/hooks.sh:ro
    stop_grace_period: 60s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      test: [CMD, /hooks.sh, health]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 10m

volumes:
  data:

services:
  keycloak:
    image: quay.io/keycloak/keycloak:26.8.2
    restart: unless-stopped
    # The import leaves a realm that exists as it is.
    command: [start, --import-realm]
    env_file: address.env
    environment:
      # Both are made at the first start only. The user is for people and the client for the hooks.
      KC_BOOTSTRAP_ADMIN_USERNAME: admin
      KC_BOOTSTRAP_ADMIN_PASSWORD: ${KEYCLOAK_ADMIN_PASSWORD:?}
      KC_BOOTSTRAP_ADMIN_CLIENT_ID: plugwire
      KC_BOOTSTRAP_ADMIN_CLIENT_SECRET: ${KEYCLOAK_HOOK_SECRET:?}
      KC_HTTP_ENABLED: "true"
      # Opens no cluster ports.
      KC_CACHE: local
      # With no memory limit, the image's default starts with half of the host's memory.
      JAVA_OPTS_KC_HEAP: -Xms64m -Xmx${KEYCLOAK_HEAP:-512m}
    volumes:
      - ./apps-realm.json:/opt/keycloak/data/import/apps-realm.json:ro
      - ./hooks.sh:/plugwire/hooks.sh:ro
    deploy:
      update_config:
        # Two servers would not see each other's caches, and a newer one migrates the schema.
        order: stop-first
    stop_grace_period: 30s
    # It sits on every consumer's network, and must not carry packets between them.
    sysctls:
      net.ipv4.ip_forward: 0
    healthcheck:
      # Keycloak's own health endpoints would open a port that needs no login.
      test: [CMD, bash, /plugwire/hooks.sh, health]
      interval: 10s
      timeout: 10s
      retries: 6
      start_period: 10m

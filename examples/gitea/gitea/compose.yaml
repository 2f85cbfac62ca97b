services:
  server:
    image: gitea/gitea:1.25.5-rootless
    restart: unless-stopped
    environment:
      GITEA____APP_NAME: ${TITLE:-Gitea}
      GITEA__server__ROOT_URL: ${ROOT_URL:-http://localhost:3000/}
      GITEA__server__DISABLE_SSH: "true"
      GITEA__security__INSTALL_LOCK: "true"
      GITEA__service__DISABLE_REGISTRATION: "true"
    volumes:
      - data:/var/lib/gitea
      - config:/etc/gitea
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/api/healthz"]
      interval: 10s
      start_period: 2m

volumes:
  data:
  config:

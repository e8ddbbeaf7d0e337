# WEIR_TOKEN=$(openssl rand -hex 24) docker compose up
name: weir
services:
  weir:
    build: {context: ../.., dockerfile: docs/deploy/Dockerfile}
    environment:
      REDIS_URL: redis://redis:6379/0
      WEIR_TOKEN: ${WEIR_TOKEN:?set WEIR_TOKEN to a long random text}
    ports: ["127.0.0.1:7700:7700"]
    volumes:
      # The folder, since a mounted file does not follow an editor's save.
      - .:/etc/weir:ro
      - weir:/var/lib/weir
    init: true # reaps what command jobs leave behind
    stop_grace_period: 40s # longer than shutdown_grace
    restart: unless-stopped
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7700/healthz"]
  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
volumes:
  weir:
  redis:

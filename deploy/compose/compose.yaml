# Two coordinators on a persistent Redis: docker compose up --build
# Clients: SOLOIST_SERVER=127.0.0.1:7070,127.0.0.1:7080. Dashboard: http://127.0.0.1:7071
x-coordinator: &coordinator
  build:
    context: ../..
    dockerfile: deploy/container/Dockerfile
  environment:
    SOLOIST_STORE: redis://redis:6379
    # The ports are published on loopback only. Use SOLOIST_AUTH_FILE before you change that.
    SOLOIST_ALLOW_ANONYMOUS: "true"
  depends_on:
    redis:
      condition: service_healthy
  networks: [default, store]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  coordinator-1:
    <<: *coordinator
    ports: ["127.0.0.1:7070:7070", "127.0.0.1:7071:7071"]
  coordinator-2:
    <<: *coordinator
    ports: ["127.0.0.1:7080:7070", "127.0.0.1:7081:7071"]
  redis:
    image: redis:7-alpine
    # A blank Redis met by new coordinators passes for a first start, so it must keep its data.
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis-data:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  redis-data:

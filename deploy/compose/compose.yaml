# A cluster on one machine:      docker compose up --wait
# The same, needing a token:     BLOOMERY_TOKEN=… docker compose up --wait
# A load test against it:        docker compose run --rm bench
name: bloomery

x-image: &image
  image: bloomery
  pull_policy: never

x-health: &health
  interval: 2s
  timeout: 2s
  retries: 5
  start_period: 2m

x-environment: &environment
  BLOOMERY_ETCD: http://etcd:2379
  # Only the router's port is published, and only on loopback. Once a token or a secret has been given, a
  # process does not start without one.
  BLOOMERY_TRUSTED_NETWORK: "true"
  BLOOMERY_ALLOW_ANONYMOUS: ${BLOOMERY_ALLOW_ANONYMOUS:-}
  BLOOMERY_CLUSTER_SECRET: ${BLOOMERY_CLUSTER_SECRET:-}

x-node: &node
  <<: *image
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    <<: *environment
    BLOOMERY_LISTEN: 0.0.0.0:7700
    BLOOMERY_HTTP_LISTEN: 0.0.0.0:7701
    BLOOMERY_DATA: /var/lib/bloomery/node
    # No other deployment shares this etcd.
    BLOOMERY_JOIN: "true"
    BLOOMERY_REPLACE: ${BLOOMERY_REPLACE:-}
    # By default each of the three would count on most of the machine.
    BLOOMERY_MAX_MEMORY: ${BLOOMERY_MAX_MEMORY:-1GiB}
  healthcheck:
    <<: *health
    test: [CMD, curl, -fsS, "http://127.0.0.1:7701/readyz"]
  depends_on:
    etcd:
      condition: service_healthy

services:
  etcd:
    <<: *image
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
    restart: unless-stopped
    entrypoint: [etcd]
    command:
      - --data-dir=/var/lib/bloomery/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-retention=1h
    environment:
      ETCD_UNSUPPORTED_ARCH: arm64
    volumes: ["etcd:/var/lib/bloomery"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:2379/health"]

  node1:
    <<: *node
    command: [node, --name=node1, "--advertise=node1:7700"]
    volumes: ["node1:/var/lib/bloomery"]

  node2:
    <<: *node
    command: [node, --name=node2, "--advertise=node2:7700"]
    volumes: ["node2:/var/lib/bloomery"]

  node3:
    <<: *node
    command: [node, --name=node3, "--advertise=node3:7700"]
    volumes: ["node3:/var/lib/bloomery"]

  router:
    <<: *image
    restart: unless-stopped
    command: [router, "--listen=0.0.0.0:7600"]
    ports: ["127.0.0.1:${BLOOMERY_PORT:-7600}:7600"]
    environment:
      <<: *environment
      BLOOMERY_ALLOW_HOST: router
      BLOOMERY_TOKEN: ${BLOOMERY_TOKEN:-}
      BLOOMERY_READ_TOKEN: ${BLOOMERY_READ_TOKEN:-}
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:7600/readyz"]
    depends_on: [node1, node2, node3]

  bench:
    <<: *image
    profiles: [bench]
    entrypoint: [bloomery-bench]
    environment:
      BLOOMERY_URL: http://router:7600
      BLOOMERY_TOKEN: ${BLOOMERY_TOKEN:-}
    depends_on:
      router:
        condition: service_healthy

volumes:
  etcd:
  node1:
  node2:
  node3:

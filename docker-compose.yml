# The production size. `deploy/make-env` writes the .env file that it needs; see docs/operations.md.
name: radkin

x-service: &service
  restart: unless-stopped

x-settings: &settings
  RADKIN_SECRET: ${RADKIN_SECRET:?run deploy/make-env}
  RADKIN_DATABASE_URL: postgresql://radkin:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres/radkin
  RADKIN_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env}@redis/0
  RADKIN_MILVUS_URI: http://milvus:19530
  RADKIN_S3_URL: http://minio:9000/radkin
  RADKIN_S3_ACCESS_KEY: radkin
  RADKIN_S3_SECRET_KEY: ${MINIO_PASSWORD:?run deploy/make-env}
  RADKIN_CONFIG: /etc/radkin/radkin.toml
  RADKIN_HOST: 0.0.0.0
  # The API is published on the host's loopback alone. Put a TLS proxy before it, or give it a certificate.
  RADKIN_ALLOW_CLEARTEXT: "true"
  RADKIN_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8000}
  TZ: ${TZ:-UTC}

x-radkin: &radkin
  <<: *service
  image: radkin:0.1.0
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true
  environment: *settings
  volumes:
    - ./deploy/radkin.toml:/etc/radkin/radkin.toml:ro
    - ${FEED_FOLDER:?run deploy/make-env}:/feed:ro
    - models:/var/cache/radkin
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    milvus: {condition: service_healthy}

x-worker: &worker
  <<: *radkin
  environment:
    <<: *settings
    RADKIN_METRICS_PORT: "9100"
  stop_grace_period: 60s

services:
  api:
    <<: *radkin
    command: [serve]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 10m

  intake:
    <<: *worker
    command: [worker, --queue, intake]

  encode:
    <<: *worker
    command: [worker, --queue, encode]

  beat:
    <<: *radkin
    command: [beat]

  postgres:
    <<: *service
    image: postgres:15.10
    environment:
      POSTGRES_USER: radkin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, radkin]
      interval: 5s
      retries: 20

  # Messages only say that there is work, so Redis keeps nothing on disk.
  redis:
    <<: *service
    image: redis:7.2.7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

  minio:
    <<: *service
    image: ${S3_IMAGE:-minio/minio:RELEASE.2024-12-18T13-15-44Z}
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: radkin
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      retries: 20

  etcd:
    <<: *service
    image: quay.io/coreos/etcd:v3.5.18
    command:
      - etcd
      - --advertise-client-urls=http://etcd:2379
      - --listen-client-urls=http://0.0.0.0:2379
      - --data-dir=/etcd
      - --auto-compaction-mode=revision
      - --auto-compaction-retention=1000
      - --quota-backend-bytes=4294967296
    volumes: ["etcd:/etcd"]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 5s
      retries: 20

  milvus:
    <<: *service
    image: milvusdb/milvus:v2.5.14
    command: [milvus, run, standalone]
    security_opt: ["seccomp:unconfined"]
    environment:
      ETCD_ENDPOINTS: etcd:2379
      MINIO_ADDRESS: minio:9000
      MINIO_ACCESS_KEY_ID: radkin
      MINIO_SECRET_ACCESS_KEY: ${MINIO_PASSWORD}
      MINIO_BUCKET_NAME: milvus
    volumes: ["milvus:/var/lib/milvus"]
    depends_on:
      etcd: {condition: service_healthy}
      minio: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, -f, "http://127.0.0.1:9091/healthz"]
      interval: 10s
      start_period: 2m

volumes:
  etcd:
  milvus:
  minio:
  models:
  postgres:

# The production size. `deploy/make-env` writes the .env file that it needs; see docs/admin/install.md.
name: radkin

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging: {driver: local}

x-settings: &settings
  RADKIN_SECRET: ${RADKIN_SECRET:?run deploy/make-env}
  RADKIN_DATABASE_URL: postgresql://radkin:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres/radkin
  RADKIN_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env}@redis/0
  RADKIN_MILVUS_URI: http://milvus:19530
  RADKIN_MILVUS_TOKEN: root:${MILVUS_PASSWORD:?run deploy/make-env}
  RADKIN_S3_URL: http://minio:9000/radkin
  RADKIN_S3_ACCESS_KEY: radkin
  RADKIN_S3_SECRET_KEY: ${MINIO_PASSWORD:?run deploy/make-env}
  RADKIN_CONFIG: /etc/radkin/radkin.toml
  RADKIN_HOST: 0.0.0.0
  # The API is published on the host's loopback alone. Put a TLS proxy before it, or give it a certificate.
  RADKIN_ALLOW_CLEARTEXT: "true"
  RADKIN_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8000}
  TZ: ${TZ:-UTC}
  # A variable without a value is passed on from .env, if it is there.
  HF_TOKEN:
  HF_ENDPOINT:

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
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    milvus: {condition: service_healthy}

x-worker: &worker
  <<: *radkin
  environment: &worker-settings
    <<: *settings
    RADKIN_METRICS_PORT: "9100"
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/metrics')"]
    start_period: 2m

services:
  # Every command migrates the ledger as it opens it. This one does so first, and stops the start at a wrong secret.
  migrate:
    <<: *radkin
    command: [status]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_healthy}

  api:
    <<: *radkin
    command: [serve]
    networks: [default, index]
    environment:
      <<: *settings
      RADKIN_OIDC_CLIENT_SECRET:
      FORWARDED_ALLOW_IPS:
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 10m

  intake:
    <<: *worker
    command: [worker, --queue, intake]
    environment:
      <<: *worker-settings
      RADKIN_LLM_KEY:

  encode:
    <<: *worker
    command: [worker, --queue, encode]
    networks: [default, index]

  encode-gpu:
    <<: *worker
    profiles: [gpu]
    command: [worker, --queue, encode]
    networks: [default, index]
    environment:
      <<: *worker-settings
      RADKIN_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${GPU:-0}"], capabilities: [gpu]}]

  listeners:
    <<: *worker
    profiles: [listeners]
    command: [listen]
    ports: ["11112:11112", "2575:2575"]

  beat:
    <<: *radkin
    command: [beat]
    # It saves its schedule every three minutes, as long as it sends.
    healthcheck:
      test: [CMD-SHELL, 'find "$$RADKIN_HOME" -maxdepth 1 -name "beat-schedule*" -mmin -10 | grep -q .']
      start_period: 2m

  postgres:
    <<: *service
    image: postgres:15.15
    user: postgres
    shm_size: 1gb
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
    image: redis:7.2.12
    user: redis
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

  # The images of MinIO and etcd have no user of their own, so their new volumes belong to root, as may Milvus's.
  own-volumes:
    <<: *service
    image: busybox:1.37.0
    command: [sh, -c, "chown 10002:10002 /minio /etcd && chown 999:0 /milvus"]
    restart: "no"
    cap_add: [CHOWN]
    network_mode: none
    volumes: ["minio:/minio", "etcd-3:/etcd", "milvus-3:/milvus"]

  # MinIO's makers have withdrawn its images. This is the copy that Milvus's makers keep.
  minio:
    <<: *service
    image: ${S3_IMAGE:-milvusdb/minio:RELEASE.2024-12-18T13-15-44Z}
    user: "10002:10002"
    command: [server, /data]
    networks: [default, segments]
    depends_on: &volumes-owned
      own-volumes: {condition: service_completed_successfully}
    environment:
      HOME: /tmp
      MINIO_UPDATE: "off"
      MINIO_ROOT_USER: radkin
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      retries: 20

  etcd:
    <<: *service
    image: quay.io/coreos/etcd:v3.5.25
    user: "10002:10002"
    depends_on: *volumes-owned
    networks: [etcd]
    command:
      - etcd
      - --advertise-client-urls=http://etcd:2379
      - --listen-client-urls=http://0.0.0.0:2379
      - --data-dir=/etcd
      - --auto-compaction-mode=revision
      - --auto-compaction-retention=1000
      - --quota-backend-bytes=4294967296
    volumes: ["etcd-3:/etcd"]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 5s
      retries: 20

  # See docs/admin/milvus.md.
  # Its volumes and its bucket are named for its major version: the index is rebuilt, not migrated.
  milvus:
    <<: *service
    image: milvusdb/milvus:v3.0.5
    # The program's files have mode 774, and belong to the image's user 999.
    user: "999:0"
    stop_grace_period: 60s
    command: [milvus, run, standalone]
    security_opt: ["no-new-privileges:true", "seccomp:unconfined"]
    networks: [index, etcd, segments]
    environment:
      COMMON_SECURITY_AUTHORIZATIONENABLED: "true"
      # Otherwise whoever reaches port 9091 can stop the server (CVE-2026-69111). The health check stays open.
      COMMON_SECURITY_ADMINAUTHENABLED: "true"
      # Taken at the first start alone.
      COMMON_SECURITY_DEFAULTROOTPASSWORD: ${MILVUS_PASSWORD}
      # Under a filter, the stopgap index of new rows misses over half of the nearest.
      QUERYNODE_SEGCORE_INTERIMINDEX_ENABLEINDEX: "false"
      # Each write waits for a tick or two, until it is searchable.
      PROXY_TIMETICKINTERVAL: "50"
      ETCD_ENDPOINTS: etcd:2379
      MINIO_ADDRESS: minio:9000
      MINIO_ACCESS_KEY_ID: radkin
      MINIO_SECRET_ACCESS_KEY: ${MINIO_PASSWORD}
      MINIO_REGION: us-east-1
      MINIO_BUCKET_NAME: milvus-3
    volumes: ["milvus-3:/var/lib/milvus"]
    depends_on:
      etcd: {condition: service_healthy}
      minio: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, -f, "http://127.0.0.1:9091/healthz"]
      interval: 10s
      start_period: 2m

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.4
    user: nobody
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    networks: [default, monitoring]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    user: nobody
    volumes: ["./deploy/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro", "alertmanager:/alertmanager"]
    networks: [monitoring]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:11.6.3
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/radkin.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    networks: [monitoring]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

# etcd has no password, so only Milvus reaches it. Grafana reaches no store.
# Milvus shares a network only with its own two stores, and with the services that search or index.
networks:
  etcd: {internal: true}
  index: {internal: true}
  segments: {internal: true}
  monitoring:

volumes:
  alertmanager:
  etcd-3:
  grafana:
  milvus-3:
  minio:
  models:
  postgres:
  prometheus:

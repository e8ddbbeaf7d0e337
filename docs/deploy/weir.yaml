# A start for a container. Add your sources, jobs and schedules.
listen: 0.0.0.0:7700
data_dir: /var/lib/weir
store: ${REDIS_URL:-}   # unset: a file in data_dir
timezone: UTC
tokens:
  - {name: admin, role: admin, token: "${WEIR_TOKEN}"}
jobs:
  hello: {type: command, shell: echo hello from weir}

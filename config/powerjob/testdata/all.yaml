# Imported from PowerJob. Read each note, then run "weir check".
# "jitter: 0s" keeps PowerJob's exact times; remove it to spread a flood.
timezone: Asia/Shanghai

sources:
  shop:
    url: ${SHOP_DATABASE_URL}
  backup_2:
    url: ${BACKUP_2_DATABASE_URL}

jobs:
  # Each Friday the 13th lanes: oops
  # Note: renamed from "close books"
  # Note: set CLOSE_BOOKS_SECRET to credential 1 in its URL
  # Note: set CLOSE_BOOKS_AUTHORIZATION to the value of its header Authorization
  # Note: set CLOSE_BOOKS_SECRET_2 to credential 1 in its body
  # Note: any 2xx now succeeds, not only 200; most 4xx are not retried; 429, 503 and a refused connection wait without spending an attempt
  # Note: timeout is the shorter of the run's limit, 1m30s, and the processor's, 20s
  # Note: a run past maxInstanceNum failed in PowerJob; here it is skipped if it is scheduled, and otherwise waits
  # Note: not carried over: designatedWorkers
  close-books:
    type: http
    method: POST
    url: http://billing.example/close/{{month}}?access_token=${CLOSE_BOOKS_SECRET}
    headers:
      Authorization: ${CLOSE_BOOKS_AUTHORIZATION}
      Content-Type: application/json
      X-Region: '007'
    body: '{"note":"{{kept}} $${{kept}}","password":"${CLOSE_BOOKS_SECRET_2}"}'
    timeout: 20s
    max_running: 1
    retry: {attempts: 4}

  # Note: the bean shopSqlBean is taken for PowerJob's SQL processor, by its params
  # Note: set SHOP_DATABASE_URL to the postgres:// or sqlite: URL of its data source "shop"
  # Note: a run past maxInstanceNum failed in PowerJob; here it waits
  expire-carts:
    type: sql
    source: shop
    query: |-
      delete from carts where age > 30;
      analyze carts
    timeout: 1m
    max_running: 3
    retry: {attempts: 1}

  # Note: set BACKUP_SECRET to credential 1 in its script
  # Note: the script runs where weir does, with a clean environment; give it variables under env
  backup:
    type: command
    shell: |
      cd $${HOME}
      PGPASSWORD=${BACKUP_SECRET} pg_dump shop > shop.sql
    timeout: 1h
    retry: {attempts: 1}

  # Note: its interval of 250ms is finer than weir's, and becomes 1s
  # Note: every counts from the Unix epoch, not from when the job was enabled
  # Note: it is disabled in PowerJob, so its schedule is commented out
  # Note: write com.example.stock.Sync in Go and register it under this name; until then its tasks wait
  # Note: it had no time limit; weir needs one, so timeout is 1d
  # Note: taskRetryNum 2 is dropped; retry.attempts counts whole runs
  # Note: it was split into subtasks (MAP or MAP_REDUCE); a Go handler does that with run.Spawn
  库存同步:
    timeout: 1d
    retry: {attempts: 1}

  # Note: renamed from "backup"
  # Note: it has no schedule: a call started it; have the caller use POST /v1/tasks
  # Note: its database is mysql, and weir reaches only PostgreSQL and SQLite
  # Note: set BACKUP_2_DATABASE_URL to the postgres:// or sqlite: URL of its jdbcUrl, with the user and password
  # Note: instanceParams replaced its params in PowerJob; a payload does not
  backup_2:
    type: sql
    source: backup_2
    query: update stock set seen = 1
    timeout: 1m
    retry: {attempts: 1}

  # Note: retired is deleted in PowerJob, so it is left out

  # Note: it has no schedule: cron expression "0 0 25 * * ?": hour: "25" is not a number from 0 to 23
  # Note: it has no type, so its tasks wait until you give it one: PowerJob downloaded its script from a URL; save the script, and name it in a job of type command
  fetch-script:
    timeout: 1s
    retry: {attempts: 1}

schedules:
  close-books:
    job: close-books
    cron: 0 0 18 13 * 6
    dialect: powerjob
    start_at: '2027-01-01T08:00:00+08:00'
    end_at: '2030-01-01T08:00:00+08:00'
    jitter: 0s
    overlap: skip
  expire-carts:
    job: expire-carts
    every: 2h
    window: 08:30-20:30
    days: [sat, sun]
    jitter: 0s
    overlap: allow
  backup:
    job: backup
    fixed_delay: 1m30s
    jitter: 0s
  # 库存同步:
  #   job: 库存同步
  #   every: 1s
  #   jitter: 0s
  #   overlap: allow
  #   payload:
  #     params: '{"depot":12}'

# Imported from PowerJob. Read each note, then run "weir check".
# "jitter: 0s" keeps PowerJob's exact times; remove it to spread a flood.
timezone: Asia/Shanghai

jobs:
  # Note: a single job's export says enabled even for a disabled job; check that it should run
  # Note: PowerJob sent it as a GET with no body, and so does weir
  # Note: any 2xx now succeeds, not only 200; most 4xx are not retried; 429, 503 and a refused connection wait without spending an attempt
  # Note: not carried over: notifyUserIds
  warm-cache:
    type: http
    method: GET
    url: https://cache.example/warm
    timeout: 1m
    retry: {attempts: 1}

schedules:
  warm-cache:
    job: warm-cache
    cron: 0 15 6 ? * 1
    dialect: quartz
    end_at: '2030-01-01T08:00:00+08:00'
    jitter: 0s
    overlap: allow

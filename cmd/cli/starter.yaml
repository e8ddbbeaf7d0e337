# `weir check` validates this file, and `weir serve` runs it and reloads it when it is saved.
listen: 127.0.0.1:7700             # the API and the dashboard
timezone: UTC                      # such as Europe/Berlin; a tenant may have its own
# store: redis://127.0.0.1:6379/0  # left out: a file in ./weir-data

lanes:
  core:    {capacity: 4,  max_depth: 10000}   # never waits behind the default lane
  default: {capacity: 10, max_depth: 10000}   # at most 10 tasks at once

sources:
  main: {url: "${DATABASE_URL:-sqlite:app.db}"}   # or postgres://user:password@host/database

jobs:
  # Works as it is: weir submit hello --wait
  hello:
    type: command
    shell: echo hello from weir

  # Put your own query here, and try it: weir run daily-orders --tenant acme
  daily-orders:
    type: report
    source: main
    format: csv                    # or xlsx, html, json
    query: |
      select count(*) as orders, sum(total) as total from orders
      where tenant_id = @tenant and placed_at >= @period_start and placed_at < @period_end

tenants:                           # or tenants_from: {csv: tenants.csv}
  acme: {timezone: Europe/Berlin}
  globex: {timezone: Asia/Shanghai}

schedules:
  evening:
    job: daily-orders
    tenants: all
    at: ["17:00"]                  # in each tenant's zone
    jitter: 5m                     # spreads the starts

# Alerts are always logged. To get them in chat too, and then try `weir alerts test`:
# channels:
#   oncall: {type: slack, url: "${SLACK_WEBHOOK_URL}"}

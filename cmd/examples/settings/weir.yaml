timezone: UTC
data_dir: data

sources:
  app: {url: "sqlite:app.db"}   # or postgres://user:password@host/app

# Each row is a tenant. A column named after a schedule changes it for that tenant.
tenants_from:
  source: app
  refresh: 2s
  query: |
    select account as tenant, timezone, report_time as "evening.at", report_days as "evening.days"
    from report_settings where enabled

jobs:
  orders:
    type: report
    source: app
    query: select product, sum(total) as total from orders where account = @tenant group by product order by product

schedules:
  evening: {job: orders, tenants: all, at: "17:00", days: mon-fri}

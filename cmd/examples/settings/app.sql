-- The table behind the application's settings page. A NULL takes the schedule's own value.
create table report_settings (
  account     text primary key,
  enabled     boolean not null default true,
  timezone    text not null,
  report_time text,
  report_days text
);
insert into report_settings values
  ('acme',    true,  'Europe/Berlin',    null,      null),
  ('globex',  true,  'America/New_York', '5:30 PM', 'mon,thu'),
  ('initech', false, 'Asia/Shanghai',    '9:00',    null);

create table orders (account text not null, product text not null, total integer not null);
insert into orders values ('acme', 'anvil', 120), ('acme', 'anvil', 80), ('acme', 'rope', 15), ('globex', 'widget', 40);

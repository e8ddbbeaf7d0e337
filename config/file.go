package config

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/task"
)

// File is the keys of weir.yaml. In a loaded Config its paths are absolute, and
// Listen, DataDir and Namespace have their defaults. Any other key that was left
// out is zero, which the package that it is handed to takes for its default.
type File struct {
	Listen        string        `yaml:"listen" doc:"The address of the API and dashboard. Default 127.0.0.1:7700. Beyond loopback it needs tokens."`
	PublicURL     string        `yaml:"public_url" doc:"The address at which people reach weir, for links in alerts and mail."`
	TLS           TLS           `yaml:"tls" doc:"Serves HTTPS."`
	Tokens        []Token       `yaml:"tokens" doc:"Who may use the API and dashboard."`
	DataDir       string        `yaml:"data_dir" doc:"The folder of the embedded store and report files. Default ./weir-data."`
	Store         task.Secret   `yaml:"store" doc:"A Redis URL. Left out: the embedded store."`
	Namespace     string        `yaml:"namespace" doc:"The prefix of the Redis keys. Default weir."`
	Timezone      string        `yaml:"timezone" doc:"The IANA time zone of whatever names none of its own."`
	ShutdownGrace time.Duration `yaml:"shutdown_grace" zero:"least" doc:"How long running tasks get to end at a shutdown. Default 25s."`
	OrphanAfter   time.Duration `yaml:"orphan_after" doc:"How long a replica may be silent before its tasks run elsewhere. Default 30s."`
	Replica       Replica       `yaml:"replica" doc:"This process's part among those that share the store."`
	Files         Files         `yaml:"files" doc:"Where report files are kept, and for how long."`
	History       History       `yaml:"history" doc:"Bounds on the ended tasks that are kept."`

	Lanes       map[string]Lane       `yaml:"lanes" doc:"Separate capacities and queues. core and default always exist."`
	Sources     map[string]Source     `yaml:"sources" doc:"Databases, by name."`
	Downstreams map[string]Downstream `yaml:"downstreams" doc:"Limits that jobs share. Every source and http host is a downstream."`
	Jobs        map[string]Job        `yaml:"jobs" doc:"The kinds of work, by name."`
	Outbox      *Outbox               `yaml:"outbox" doc:"Relays the tasks that an application writes to a PostgreSQL table."`

	// Tenants holds only those of weir.yaml itself. See [Config.AllTenants].
	Tenants     map[string]tenants.Tenant `yaml:"tenants" doc:"Tenants' settings, by name. A submission may name one that is not listed."`
	TenantsFrom *TenantsFrom              `yaml:"tenants_from" doc:"More tenants, from a CSV file or a query."`
	Schedules   map[string]Schedule       `yaml:"schedules" doc:"When jobs run, and for whom."`
	Calendars   map[string]Calendar       `yaml:"calendars" doc:"Holidays and make-up working days, by name."`

	Channels map[string]Channel `yaml:"channels" doc:"Chat, webhook and mail destinations, by name."`
	Alerts   Alerts             `yaml:"alerts" doc:"Who hears of trouble. Alerts are always logged too."`
	Delivery Delivery           `yaml:"delivery" doc:"Settings for every job's deliver and notify."`
	Metrics  Metrics            `yaml:"metrics" doc:"What /metrics adds to its usual series."`
}

// Schema returns the JSON Schema of weir.yaml, for editors.
func Schema() []byte { return strict.Schema[File]("weir.yaml") }

// TLS is the "tls" section. Both files are PEM.
type TLS struct {
	Cert string `yaml:"cert" doc:"The certificate chain's file."`
	Key  string `yaml:"key" doc:"The private key's file."`
}

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleAdmin  Role = "admin"
	RoleViewer Role = "viewer"
	RoleTenant Role = "tenant"
)

// Token is an entry of "tokens".
type Token struct {
	Token  task.Secret `yaml:"token" doc:"The secret, sent as Authorization: Bearer."`
	Role   Role        `yaml:"role" enum:"admin,viewer,tenant" doc:"What it may do."`
	Tenant string      `yaml:"tenant" doc:"With role: tenant, the only tenant that it sees."`
	Name   string      `yaml:"name" doc:"Who holds it, for the audit log."`
}

// Metrics is the "metrics" section.
type Metrics struct {
	Tenants []string `yaml:"tenants" doc:"Up to 100 tenants that get series of their own. The rest are summed as other."`
}

// Replica is the "replica" section.
type Replica struct {
	MaxRunning int  `yaml:"max_running" doc:"The most tasks that this process takes at once."`
	NeverLead  bool `yaml:"never_lead" doc:"It runs tasks and forwards calls, but never leads."`
}

// Files is the "files" section.
type Files struct {
	Keep      time.Duration `yaml:"keep" doc:"How long a file is kept. Default 30d."`
	URL       string        `yaml:"url" doc:"s3://bucket/prefix. Left out: a folder in data_dir."`
	Endpoint  string        `yaml:"endpoint" doc:"The S3 server. Default Amazon's."`
	Region    string        `yaml:"region" doc:"The bucket's region."`
	AccessKey string        `yaml:"access_key" doc:"Left out: the usual AWS variables, file or role."`
	SecretKey task.Secret   `yaml:"secret_key" doc:"Goes with access_key."`
}

// History is the "history" section.
type History struct {
	Keep        time.Duration `yaml:"keep" doc:"How long an ended task is kept. Default 7d."`
	Max         int           `yaml:"max" doc:"The most ended tasks; successes are dropped first. Default 200000."`
	MaxBytes    Size          `yaml:"max_bytes" doc:"The most payloads, results and logs. Default 256MiB."`
	MaxRejected int           `yaml:"max_rejected" doc:"The most rejected tasks. Default 10000."`
	MaxKeys     int           `yaml:"max_keys" doc:"The most idempotency keys in 24 hours. Default 1000000."`
}

// Lane is an entry of "lanes".
type Lane struct {
	Capacity    int           `yaml:"capacity" doc:"The weight that may run at once. Default 4 for core, else 10."`
	MaxCapacity int           `yaml:"max_capacity" doc:"The lane grows to this while tasks wait and nothing complains."`
	MaxDepth    int           `yaml:"max_depth" doc:"How many tasks may wait before submissions are rejected. Default 10000."`
	MaxTasks    int           `yaml:"max_tasks" doc:"Past this, overflow is rejected too. Default 1000000."`
	MaxBytes    Size          `yaml:"max_bytes" doc:"The same, in bytes. Default 1GiB."`
	StarveAfter time.Duration `yaml:"starve_after" doc:"A lower priority that waits this long gets one start in ten. Default 5m."`
}

// Source is an entry of "sources".
type Source struct {
	URL task.Secret `yaml:"url" doc:"postgres://... or sqlite:FILE."`
}

// Downstream is an entry of "downstreams".
type Downstream struct {
	Rate       task.Rate `yaml:"rate" doc:"Starts in a period, evenly spaced, such as 1/3s."`
	MaxRunning int       `yaml:"max_running" doc:"The most tasks at once, of all its jobs."`
}

// Outbox is the "outbox" section.
type Outbox struct {
	Source string `yaml:"source" doc:"The PostgreSQL source that holds the table."`
	Table  string `yaml:"table" doc:"Default weir_outbox."`
}

// TenantsFrom is the "tenants_from" section.
type TenantsFrom struct {
	CSV     string        `yaml:"csv" doc:"A CSV file with a column tenant or id."`
	Source  string        `yaml:"source" doc:"The source that query runs on."`
	Query   string        `yaml:"query" doc:"A query with a column tenant or id."`
	Refresh time.Duration `yaml:"refresh" doc:"How often query runs. Default 1m."`
}

// Calendar is an entry of "calendars".
type Calendar struct {
	CSV string `yaml:"csv" doc:"A CSV file with rows of a date and holiday or workday."`
}

// Size is a number of bytes, written like 512KiB or 1GB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%.40q is not a size; write it like 512KiB, 10MB or 1GiB", text)
	}
	*s = Size(n)
	return nil
}

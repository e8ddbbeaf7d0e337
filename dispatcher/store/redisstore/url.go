package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// target is a URL taken apart. go-redis reads the same schemes for all three
// modes and takes one host, so those parts are read here and it gets the rest.
type target struct {
	mode    string // "", "sentinel" or "cluster"
	hosts   string
	addrs   []string
	url     *url.URL
	query   url.Values // what is left for go-redis
	tls     *tls.Config
	options []Option
}

var urlShape = regexp.MustCompile(`^((?i)rediss?)(?:\+((?i)sentinel|cluster))?://([^/?#]*@)?([^/?#@]+)([/?][^#@]*)?$`)

// errShape quotes nothing, since any part of a malformed URL may be a password.
var errShape = errors.New("want redis://user:password@host:port/0, or rediss://, redis+sentinel:// or redis+cluster://, " +
	"with any of / ? # @ % & in a password percent-encoded")

func parseURL(raw string) (*target, error) {
	parts := urlShape.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return nil, errShape
	}
	t := &target{mode: strings.ToLower(parts[2]), hosts: parts[4]}
	defaultPort := "6379"
	if t.mode == "sentinel" {
		defaultPort = "26379"
	}
	for host := range strings.SplitSeq(t.hosts, ",") {
		u, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil || u.Hostname() == "" {
			return nil, errShape
		}
		port := cmp.Or(u.Port(), defaultPort)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errors.New("the port is above 65535")
		}
		t.addrs = append(t.addrs, net.JoinHostPort(u.Hostname(), port))
	}
	if t.mode == "" && len(t.addrs) > 1 {
		return nil, errors.New("several hosts need redis+sentinel:// or redis+cluster://")
	}
	var err error
	if t.url, err = url.Parse(parts[1] + "://" + parts[3] + t.addrs[0] + parts[5]); err != nil {
		return nil, errShape
	}
	if t.query, err = url.ParseQuery(t.url.RawQuery); err != nil {
		return nil, errShape
	}
	if t.query.Has("wait") {
		n, err := strconv.ParseUint(t.take("wait"), 10, 8)
		if err != nil {
			return nil, errors.New("wait must be a number of replicas, such as wait=1")
		}
		t.options = append(t.options, WaitForReplicas(uint8(n)))
	}
	if t.url.Scheme == "rediss" {
		err = t.readTLS()
	}
	return t, err
}

// take removes a parameter of ours from the query.
func (t *target) take(name string) string {
	defer t.query.Del(name)
	return t.query.Get(name)
}

func (t *target) readTLS() error {
	t.tls = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.take("tls_server_name")}
	if len(t.addrs) == 1 {
		// Nodes found through one address are often known only by IP. With several,
		// the name stays empty and each is checked against its own.
		t.tls.ServerName = cmp.Or(t.tls.ServerName, t.url.Hostname())
	}
	if t.query.Has("skip_verify") || t.query.Has("tls_verify_node_host") {
		return errors.New("certificates are always checked: use tls_ca and tls_server_name to say how")
	}
	if file := t.take("tls_ca"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		t.tls.RootCAs = x509.NewCertPool()
		if !t.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls_ca: %s holds no PEM certificate", file)
		}
	}
	if cert, key := t.take("tls_cert"), t.take("tls_key"); cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		t.tls.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// rest returns the URL for go-redis, with our defaults for its parameters.
func (t *target) rest() string {
	for name, value := range map[string]string{
		"protocol":       "2", // RESP3 polls the socket for pushes around each command
		"dialer_retries": "1", // the dispatcher retries, and should hear of an outage soon
	} {
		t.query.Set(name, cmp.Or(t.query.Get(name), value))
	}
	t.url.RawQuery = t.query.Encode()
	return t.url.String()
}

func (t *target) connect() (redis.UniversalClient, error) {
	switch t.mode {
	case "sentinel":
		return t.connectSentinel()
	case "cluster":
		return t.connectCluster()
	}
	o, err := redis.ParseURL(t.rest())
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.TLSConfig = true, t.tls
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(o), nil
}

func (t *target) connectSentinel() (redis.UniversalClient, error) {
	primary, db, _ := strings.Cut(strings.TrimPrefix(t.url.Path, "/"), "/")
	if primary == "" || t.query.Has("master_name") {
		return nil, errors.New("name the primary in the path, as in redis+sentinel://host:26379/mymaster/0")
	}
	if t.query.Has("username") || t.query.Has("password") {
		return nil, errors.New("give the primary's login as user:password@, and Sentinel's as sentinel_username and sentinel_password")
	}
	t.url.Path = "/" + db
	user, password := t.take("sentinel_username"), t.take("sentinel_password")
	o, err := redis.ParseFailoverURL(t.rest())
	switch {
	case err != nil && password != "":
		return nil, errors.New("a parameter or the database is wrong; percent-encode any & in sentinel_password")
	case err != nil:
		return nil, err
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return nil, errors.New("reading from replicas may load stale tasks: remove replica_only and route_*")
	}
	// go-redis gives the URL's login to Sentinel. Ours is the primary's in every mode.
	o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	o.SentinelUsername, o.SentinelPassword = user, password
	o.MasterName, o.SentinelAddrs = primary, append(o.SentinelAddrs, t.addrs[1:]...)
	o.ContextTimeoutEnabled, o.TLSConfig = true, t.tls
	return redis.NewFailoverClient(o), nil
}

func (t *target) connectCluster() (redis.UniversalClient, error) {
	if db := strings.Trim(t.url.Path, "/"); db != "" && db != "0" {
		return nil, errors.New("a Cluster has only database 0: use a namespace to keep deployments apart")
	}
	o, err := redis.ParseClusterURL(t.rest())
	if err != nil {
		return nil, err
	}
	o.Addrs = append(o.Addrs, t.addrs[1:]...)
	o.ContextTimeoutEnabled, o.TLSConfig = true, t.tls
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClusterClient(o), nil
}

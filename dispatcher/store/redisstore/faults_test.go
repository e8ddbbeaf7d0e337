package redisstore_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/redisstore"
)

var claim = store.Claim{Token: "a", TTL: time.Hour}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func lead(t *testing.T, url string) *redisstore.Store {
	t.Helper()
	s := open(t, url)
	_, err := s.Acquire(t.Context(), claim)
	wantErr(t, err, nil)
	return s
}

// put commits one entry, named after seq.
func put(ctx context.Context, s store.Store, seq uint64, size int) (store.Receipt, error) {
	return s.Commit(ctx, store.Batch{Token: "a", Seq: seq, Ops: []store.Op{{Key: fmt.Append(nil, seq), Value: make([]byte, size)}}})
}

// resend repeats a commit until it succeeds, and checks that all before it are there.
func resend(t *testing.T, s *redisstore.Store, seq uint64) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for now := range time.Tick(20 * time.Millisecond) {
		_, err := put(t.Context(), s, seq, 1)
		if err == nil {
			break
		}
		if now.After(deadline) || errors.Is(err, store.ErrUnusable) || errors.Is(err, store.ErrGap) || errors.Is(err, store.ErrFenced) {
			t.Fatal(err)
		}
	}
	if n, err := s.Client().HLen(t.Context(), s.Prefix()+"tasks").Uint64(); n != seq {
		t.Fatalf("%d entries, %v; want %d", n, err, seq)
	}
}

func TestCommitOutlastsBadLinksAndRestarts(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t)
	link := testserver.NewProxy(t, r.Addr())
	s := lead(t, "redis://"+link.Addr()+"?read_timeout=1m")
	for i, fault := range []func(){link.DropReplies, link.Silence, link.Cut, r.Kill} {
		fault()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		start := time.Now()
		if _, err := put(ctx, s, uint64(i+1), 1); err == nil || time.Since(start) > 10*time.Second {
			t.Fatalf("fault %d: got %v after %v, want a prompt error", i, err, time.Since(start))
		}
		link.Heal()
		if i == 3 {
			wantErr(t, r.Start(), nil) // it has forgotten the scripts
		}
		resend(t, s, uint64(i+1))
	}
}

func TestFullRedisSaysSoEarlyAndStillCommits(t *testing.T) {
	t.Parallel()
	s := lead(t, testserver.NewRedis(t, "--maxmemory", "8mb").URL())
	ctx, warned := t.Context(), false
	for seq := uint64(1); seq <= 300; seq++ {
		receipt, err := put(ctx, s, seq, 30_000)
		wantErr(t, err, nil)
		if receipt.Full && !warned {
			warned = true
			if err := s.Client().Set(ctx, "probe", 1, 0).Err(); err != nil || seq < 100 {
				t.Fatalf("Full at commit %d, where a plain write gives %v; want it near the limit", seq, err)
			}
		}
	}
	if s.Client().Set(ctx, "probe", 1, 0).Err() == nil || !warned {
		t.Fatalf("Redis should be full and have said so (said so: %v)", warned)
	}
	wantErr(t, s.Release(ctx, "a"), nil)
	if lease, err := s.Acquire(ctx, claim); err != nil || !lease.Full || lease.Holder != "a" {
		t.Fatalf("got %+v, %v; want the lease of a full store", lease, err)
	}
	drain := store.Batch{Token: "a", Seq: 301}
	for seq := range 300 {
		drain.Ops = append(drain.Ops, store.Op{Key: fmt.Append(nil, seq)})
	}
	_, err := s.Commit(ctx, drain)
	wantErr(t, err, nil)
	if lease, err := s.Renew(ctx, "a", store.Position{}, time.Hour); err != nil || lease.Full {
		t.Fatalf("got %+v, %v; want room again", lease, err)
	}
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	const user = "--user weir on >hunter2 ~{weir}:* +@read +@write +@scripting +@connection +time "
	for _, c := range []struct{ name, args, url, refusal, warning string }{
		{"NoConfig", "--rename-command CONFIG x", "redis://%s", "", ""},
		{"ACLUser", user + "+info", "redis://weir:hunter2@%s/1", "", ""},
		{"NoInfo", user, "redis://weir:hunter2@%s", "", "does not show"},
		{"NoAOF", "--appendonly no", "redis://%s", "", "appendonly yes"},
		{"Evicting", "--maxmemory-policy allkeys-lru", "redis://%s", "noeviction", ""},
		{"WrongPassword", "--requirepass right", "redis://:hunter2@%s", "password is wrong", ""},
		{"NoPassword", "--requirepass right", "redis://%s", "password is needed", ""},
		{"UserCannotDelete", user + "-hdel", "redis://weir:hunter2@%s", "HDEL", ""},
		{"NoSuchDatabase", "", "redis://%s/99", "no such database", ""},
		{"NotASentinel", "", "redis+sentinel://%s/weir", "not a Sentinel", ""},
		{"NotACluster", "", "redis+cluster://%s", "not a Cluster", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := open(t, fmt.Sprintf(c.url, testserver.NewRedis(t, strings.Fields(c.args)...).Addr()))
			lease, err := s.Acquire(t.Context(), claim)
			if c.refusal != "" {
				if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("got %v, want a refusal with %q and no password", err, c.refusal)
				}
				return
			}
			wantErr(t, err, nil)
			if got := strings.Join(lease.Warnings, " "); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("warnings %q, want %q", got, c.warning)
			}
			resend(t, s, 1)
		})
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	s := open(t, testserver.NewRedis(t).URL())
	head := s.Prefix() + "head"
	wantErr(t, s.Client().HSet(t.Context(), head, "format", store.Format+1).Err(), nil)
	_, err := s.Acquire(t.Context(), claim)
	wantErr(t, err, store.ErrUnusable)
	_, err = s.Renew(t.Context(), "a", store.Position{Term: 1}, time.Hour)
	wantErr(t, err, store.ErrUnusable)
	if got := s.Client().HGetAll(t.Context(), head).Val(); len(got) != 1 {
		t.Errorf("the head became %v", got)
	}
}

func TestCommitFailsWithoutItsReplica(t *testing.T) {
	t.Parallel()
	s := lead(t, testserver.NewRedis(t).URL()+"?wait=1")
	if _, err := put(t.Context(), s, 1, 1); err == nil || !strings.Contains(err.Error(), "0 of 1 replicas") {
		t.Fatalf("got %v, want a count of replicas", err)
	}
}

func TestFailoverKeepsAcknowledgedCommits(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testserver.Replicated{"Sentinel": testserver.NewSentinel, "Cluster": testserver.NewCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			conform(t, r.URL)
			s := lead(t, r.URL)
			resend(t, s, 1)

			replica, err := os.FindProcess(r.Replica.Pid())
			wantErr(t, errors.Join(err, replica.Signal(syscall.SIGSTOP)), nil)
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			if _, err := put(ctx, s, 2, 1); err == nil {
				t.Error("a commit was acknowledged while the replica was frozen")
			}
			wantErr(t, replica.Signal(syscall.SIGCONT), nil)
			resend(t, s, 2)

			r.Primary.Kill()
			resend(t, s, 3)
		})
	}
}

func TestTLS(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	port, portErr := testserver.FreePort()
	wantErr(t, errors.Join(certErr, keyErr, portErr, os.WriteFile(file, both, 0o600)), nil)
	testserver.NewRedis(t, "--tls-port", fmt.Sprint(port), "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no")

	url := fmt.Sprintf("rediss://127.0.0.1:%d", port)
	_, err := open(t, url).Acquire(t.Context(), claim)
	wantErr(t, err, store.ErrUnusable)
	s := lead(t, url+"?tls_ca="+file)
	resend(t, s, 1)
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"127.0.0.1:6379":                                           "want redis://",
		"redis://:hunter2/x@127.0.0.1":                             "percent-encoded",
		"redis://:hunter2#x@127.0.0.1":                             "percent-encoded",
		"redis://:hunter2%x@127.0.0.1":                             "percent-encoded",
		"redis://user:hunter2":                                     "want redis://",
		"redis://:hunter2@127.0.0.1?wiat=1":                        "wiat",
		"redis://127.0.0.1?wait=yes":                               "number of replicas",
		"redis://127.0.0.1?tls_ca=ca.pem":                          "tls_ca",
		"redis://127.0.0.1:1,127.0.0.1:2":                          "several hosts",
		"redis+sentinel://:hunter2@127.0.0.1":                      "name the primary",
		"redis+cluster://127.0.0.1/1":                              "only database 0",
		"redis+cluster://127.0.0.1?read_only=true":                 "stale",
		"redis+sentinel://127.0.0.1/m?sentinel_password=a&hunter2": "percent-encode",
	} {
		if _, err := redisstore.Open(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v, want %q and no password", url, err, want)
		}
	}
	if _, err := redisstore.Open("redis://127.0.0.1", redisstore.Namespace("a}b")); err == nil {
		t.Error("a namespace with a brace was accepted")
	}
}

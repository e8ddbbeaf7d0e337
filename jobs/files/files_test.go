package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := New(o)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func draft(t *testing.T, s *Store, text string) *Draft {
	t.Helper()
	d, err := s.Create()
	must(t, err)
	t.Cleanup(d.Discard)
	_, err = io.WriteString(d, text)
	must(t, err)
	return d
}

// testLife takes a file from draft to the end of its retention. In between it calls published.
func testLife(t *testing.T, s *Store, published func(key string)) {
	ctx := t.Context()
	ref := Ref{Tenant: "Müller & Söhne", Job: "orders", Task: task.NewID(), Name: "订单 100%.csv", ContentType: "text/csv"}
	first := draft(t, s, "first")
	if _, err := s.Open(ctx, ref.Key()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("before Publish, Open gives %v", err)
	}
	must(t, first.Publish(ctx, ref))
	first.Discard()
	must(t, draft(t, s, "a retry").Publish(ctx, ref))

	if n, err := s.Sweep(ctx, time.Now().Add(defaultKeep-time.Hour)); n != 0 || err != nil {
		t.Fatalf("an early sweep removed %d, %v", n, err)
	}
	f, err := s.Open(ctx, ref.Key())
	must(t, err)
	defer f.Close()
	_, err = f.Seek(2, io.SeekStart)
	must(t, err)
	if text, err := io.ReadAll(f); string(text) != "retry" || f.Size != 7 {
		t.Fatalf("read %q of %d bytes, %v", text, f.Size, err)
	}
	published(ref.Key())

	if n, err := s.Sweep(ctx, time.Now().Add(defaultKeep+time.Hour)); n != 1 || err != nil {
		t.Fatalf("a late sweep removed %d, %v; want 1", n, err)
	}
	if _, err := s.Open(ctx, ref.Key()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("after the sweep, Open gives %v", err)
	}
}

func TestLocalFileLife(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(foreign, nil, 0o600))
	testLife(t, newStore(t, Options{Dir: dir}), func(string) {})
	if _, err := os.Stat(foreign); err != nil {
		t.Errorf("the sweep took a file that is not ours: %v", err)
	}
}

func s3Options(t *testing.T, endpoint string) Options {
	return Options{Dir: t.TempDir(), URL: "s3://reports/weir/", Endpoint: endpoint,
		AccessKey: testserver.S3AccessKey, SecretKey: testserver.S3SecretKey}
}

func TestS3FileLife(t *testing.T) {
	t.Parallel()
	ctx, o := t.Context(), s3Options(t, "http://"+testserver.NewS3(t).Addr())
	s := newStore(t, o)
	client := s.backend.(*bucket).client
	must(t, client.MakeBucket(ctx, "reports", minio.MakeBucketOptions{}))
	foreign := []string{"weir/notes.txt", "weir2/a/b/" + task.NewID().String() + "/c.csv"}
	for _, key := range foreign {
		_, err := client.PutObject(ctx, "reports", key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
		must(t, err)
	}
	testLife(t, s, func(key string) {
		link, err := s.Link(ctx, key, 30*24*time.Hour)
		must(t, err)
		reply, err := http.Get(link.URL)
		must(t, err)
		defer reply.Body.Close()
		if text, _ := io.ReadAll(reply.Body); string(text) != "a retry" || !strings.HasPrefix(reply.Header.Get("Content-Disposition"), "attachment") {
			t.Errorf("the link gives %q with %v", text, reply.Header)
		}
	})
	for _, key := range foreign {
		if _, err := client.StatObject(ctx, "reports", key, minio.StatObjectOptions{}); err != nil {
			t.Errorf("the sweep took %s: %v", key, err)
		}
	}

	wrongKey, noBucket := o, o
	wrongKey.SecretKey, noBucket.URL = "mistyped", "s3://absent"
	for want, o := range map[string]Options{"correct files.access_key": wrongKey, `no bucket "absent"`: noBucket} {
		if _, err := newStore(t, o).Sweep(ctx, time.Now()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a sweep gives %v, want %q", err, want)
		}
	}
	err := draft(t, newStore(t, wrongKey), "x").Publish(ctx, Ref{Task: task.NewID()})
	if !strings.Contains(fmt.Sprint(err), "correct files.access_key") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("with a wrong key: %v", err)
	}
}

func TestS3OutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	s := newStore(t, s3Options(t, server.URL))
	for _, state := range []string{"busy", "stopped"} {
		if err := draft(t, s, "x").Publish(t.Context(), Ref{Task: task.NewID()}); task.ClassOf(err) != task.ClassUnavailable {
			t.Errorf("a %s server gives %v of class %v", state, err, task.ClassOf(err))
		}
		server.Close()
	}
}

// Nothing is dialled: signing is arithmetic.
func TestLinkEndsWithTheKeyThatSignedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		for keyExpires, want := range map[time.Time]time.Duration{{}: MaxLinkLife, now.Add(time.Hour): time.Hour, now.AddDate(1, 0, 0): MaxLinkLife} {
			key := credentials.Value{AccessKeyID: "a", SecretAccessKey: "b", SignerType: credentials.SignatureV4, Expiration: keyExpires}
			client, err := minio.New("s3.example", &minio.Options{Region: "r", Creds: credentials.New(&credentials.Static{Value: key})})
			must(t, err)
			link, err := (&bucket{client: client, name: "reports"}).link(t.Context(), "a.csv", 30*24*time.Hour)
			if got := link.Expires.Sub(now); got != want || err != nil {
				t.Errorf("with a key until %v the link lasts %v, %v; want %v", keyExpires, got, err, want)
			}
		}
	})
}

func TestNamesNeitherEscapeNorCollide(t *testing.T) {
	long := strings.Repeat("长", 90)
	names := []string{"", "_", "acme", "Acme", "ACME", "acme ", "acme.", "a/b", "a-b", `a\b`, ".", "..", "../acme", "/", ".drafts",
		"caf\u00e9", "cafe\u0301", "甲", "乙", long, long + "x", "a\x00b", "a\r\nb", "\xff"}
	s, id, folders := newStore(t, Options{Dir: t.TempDir()}), task.NewID(), map[string]string{}
	for _, name := range names {
		ref := Ref{Tenant: name, Job: name, Task: id, Name: name + ".csv"}
		if !isKey(ref.Key()) || !strings.HasSuffix(ref.Key(), ".csv") {
			t.Fatalf("%q has key %q", name, ref.Key())
		}
		must(t, draft(t, s, name).Publish(t.Context(), ref))
		top, _, _ := strings.Cut(strings.ToLower(ref.Key()), "/")
		if other, taken := folders[top]; taken {
			t.Errorf("%q and %q share folder %q", name, other, top)
		}
		folders[top] = name
	}
}

func TestOpenStaysInsideTheFolder(t *testing.T) {
	parent, id := t.TempDir(), task.NewID().String()
	must(t, os.MkdirAll(filepath.Join(parent, "b", id), 0o700))
	must(t, os.WriteFile(filepath.Join(parent, "b", id, "c"), nil, 0o600))
	s := newStore(t, Options{Dir: filepath.Join(parent, "files")})
	for _, key := range []string{"../b/" + id + "/c", "", "/"} {
		if _, err := s.Open(t.Context(), key); !errors.Is(err, ErrNotFound) {
			t.Errorf("key %q gives %v", key, err)
		}
	}
}

func TestDraftOfKilledProcessIsRemovedAndLiveOneIsNot(t *testing.T) {
	const variable = "WEIR_TEST_DRAFT_DIR"
	if dir := os.Getenv(variable); dir != "" {
		draft(t, newStore(t, Options{Dir: dir}), "half a report")
		fmt.Println("writing")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	stdin, _ := child.StdinPipe()
	defer stdin.Close()
	stdout, _ := child.StdoutPipe()
	must(t, child.Start())
	_, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	left := func() []string {
		_, err := newStore(t, Options{Dir: dir}).Sweep(t.Context(), time.Now())
		must(t, err)
		found, _ := fs.Glob(os.DirFS(dir), "*/*")
		return found
	}
	if found := left(); len(found) != 2 {
		t.Errorf("while it lives, found %q; want its folder and its lock", found)
	}
	must(t, child.Process.Kill())
	_ = child.Wait()
	if found := left(); len(found) != 0 {
		t.Errorf("after its death, found %q", found)
	}
}

func TestOnlyAFullDiskIsWaitedOut(t *testing.T) {
	s := newStore(t, Options{Dir: "files"})
	for cause, want := range map[syscall.Errno]task.Class{syscall.ENOSPC: task.ClassUnavailable, syscall.EDQUOT: task.ClassUnavailable, syscall.EIO: task.ClassError} {
		if err := s.Explain(&fs.PathError{Op: "write", Path: "a", Err: cause}); task.ClassOf(err) != want || !errors.Is(err, cause) {
			t.Errorf("%v gives %v of class %v, want %v", cause, err, task.ClassOf(err), want)
		}
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	for want, o := range map[string]Options{
		"keep: ":            {Keep: -1},
		"url: endpoint":     {Endpoint: "minio.example"},
		"url: write":        {URL: "s3://key:sesame@bucket"},
		"url: Bucket":       {URL: "s3://b"},
		"endpoint: ":        {URL: "s3://bucket", Endpoint: "https://minio.example/bucket"},
		"secret_key: give ": {URL: "s3://bucket", AccessKey: "key"},
	} {
		o.Dir = "files"
		if err := o.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%+v gives %v; want %q", o, err, want)
		}
	}
}

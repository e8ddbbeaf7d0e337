package service

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/dashboard"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/metrics"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/report"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout is for a whole request to arrive, and silenceTimeout for a
	// connection that asks or takes nothing. A download or a stream may last any time.
	requestTimeout = time.Minute
	silenceTimeout = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// lastAnswers is how long requests get to finish once the dispatcher has stopped.
	lastAnswers = 2 * time.Second
)

// HTTPOptions is what a program adds to the server. The zero value adds nothing.
type HTTPOptions struct {
	// Version is the program's.
	Version string
	// Wrap is put around the whole server, as otelhttp.NewMiddleware is.
	Wrap func(http.Handler) http.Handler
}

// Listen takes the Config's address, and has Run serve the API and dashboard on
// it until the dispatcher has drained. Call it before Run. It returns the server's URL.
func (s *Service) Listen(o HTTPOptions) (string, error) {
	c := s.Config()
	handler, err := s.handler(o.Version)
	if err != nil {
		return "", err
	}
	if o.Wrap != nil {
		handler = o.Wrap(handler)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: silenceTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	scheme := "http"
	if c.TLS.Cert != "" {
		pair := &keyPair{files: c.TLS, log: s.log}
		if err := pair.load(); err != nil {
			return "", err
		}
		scheme, server.TLSConfig = "https", &tls.Config{GetCertificate: pair.certificate}
	}
	listener, err := listen(c)
	if err != nil {
		return "", err
	}
	s.Go(func(ctx context.Context) error { return serve(ctx, server, listener) })
	return scheme + "://" + listener.Addr().String(), nil
}

func listen(c *config.Config) (net.Listener, error) {
	listener, err := net.Listen("tcp", c.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or set another address with listen in %s", c.Listen, c.Path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve on %s: %w", c.Listen, err)
	}
	return impatientListener{listener}, nil
}

func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve HTTP: %w", err), server.Close())
	case <-ctx.Done():
	}
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastAnswers)
	defer cancel()
	if server.Shutdown(brief) != nil {
		server.Close()
	}
	<-failed
	return nil
}

// impatientListener gives each write a deadline of its own, where the server's
// WriteTimeout would be one for a whole answer.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn.(*net.TCPConn), conn.(*net.TCPConn)}, nil
}

// impatientConn keeps CloseWrite, with which the server lets a refusal arrive before it hangs up.
type impatientConn struct {
	net.Conn
	tcp *net.TCPConn
}

func (c impatientConn) CloseWrite() error { return c.tcp.CloseWrite() }

func (c impatientConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// keyPair reads the certificate again each minute, so that a renewal needs no restart.
type keyPair struct {
	files   config.TLS
	log     *slog.Logger
	current atomic.Pointer[tls.Certificate]
	triedAt atomic.Int64
}

func (k *keyPair) load() error {
	k.triedAt.Store(time.Now().UnixNano())
	pair, err := tls.LoadX509KeyPair(k.files.Cert, k.files.Key)
	if err != nil {
		return fmt.Errorf("read the TLS certificate and key: %w", err)
	}
	k.current.Store(&pair)
	return nil
}

func (k *keyPair) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if time.Since(time.Unix(0, k.triedAt.Load())) > time.Minute {
		if err := k.load(); err != nil {
			k.log.Warn("the old certificate stays in use", "error", err)
		}
	}
	return k.current.Load(), nil
}

func (s *Service) handler(version string) (http.Handler, error) {
	c := s.Config()
	public, err := url.Parse(c.PublicURL)
	if err != nil {
		return nil, err
	}
	guard, err := access.New(access.Options{Tokens: s.followTokens(), Prefix: public.Path, PublicURL: c.PublicURL, Logger: s.log})
	if err != nil {
		return nil, err
	}
	collector, err := metrics.New(s.dispatcher, metrics.Options{Tenants: c.Metrics.Tenants,
		Reloaded: func() bool { return s.ReloadStatus().OK }, Channels: s.monitor.Channels})
	if err != nil {
		return nil, err
	}
	pages := dashboard.New(s.dispatcher, dashboard.Options{Guard: guard, Alerts: s.monitor, Config: s, Version: version, Logger: s.log})
	s.Go(pages.Run)
	api, err := httpapi.New(s.dispatcher, httpapi.Options{Guard: guard, Pages: pages, Metrics: collector.Handler(),
		Alerts: s.monitor, Output: s.output, Config: s, Version: version, Logger: s.log})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", api)
	// A signed link carries its own proof, and is opened from anywhere.
	mux.Handle(guard.Path(deliver.LinkPath), http.StripPrefix(guard.Path(""), s.Links()))
	return under(guard.Path(""), mux), nil
}

// under gives a request the path of public_url if it lacks it, as one does that
// comes straight here or through a proxy that strips it.
func under(prefix string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix != "" && !strings.HasPrefix(r.URL.Path+"/", prefix+"/") {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = prefix+r.URL.Path, prefix+r.URL.EscapedPath()
		}
		next.ServeHTTP(w, r)
	})
}

// followTokens returns a function that gives the tokens of the Config in force.
func (s *Service) followTokens() func() []access.Token {
	type converted struct {
		from   *config.Config
		tokens []access.Token
	}
	var latest atomic.Pointer[converted]
	return func() []access.Token {
		c := s.Config()
		if known := latest.Load(); known != nil && known.from == c {
			return known.tokens
		}
		tokens := make([]access.Token, len(c.Tokens))
		for i, t := range c.Tokens {
			tokens[i] = access.Token{Secret: t.Token, Principal: access.Principal{Name: t.Name, Role: access.Role(t.Role), Tenant: t.Tenant}}
		}
		latest.Store(&converted{c, tokens})
		return tokens
	}
}

// output opens a task's report. Any job can write any result, so the file must lie in that task's own folder.
func (s *Service) output(ctx context.Context, t task.Task) (*httpapi.File, error) {
	var result report.Result
	if err := json.Unmarshal(t.Result, &result); err == nil && result.Skipped {
		return nil, task.Errorf(task.ErrNotFound, "task %s made no file: its report had no rows", t.ID)
	}
	own := files.Ref{Tenant: t.Tenant, Job: t.Job, Task: t.ID, Name: path.Base(result.File)}
	if result.File != own.Key() {
		return nil, task.Errorf(task.ErrNotFound, "task %s made no file", t.ID)
	}
	file, err := s.Files().OpenFrom(ctx, result.Replica, result.File)
	if _, elsewhere := errors.AsType[*files.ElsewhereError](err); elsewhere {
		return nil, task.Errorf(task.ErrConflict, "%v", err)
	} else if errors.Is(err, files.ErrNotFound) {
		return nil, task.Errorf(task.ErrNotFound, "the file of task %s is no longer kept; see files.keep", t.ID)
	} else if err != nil {
		return nil, err
	}
	return &httpapi.File{ReadSeekCloser: file, Name: own.CleanName(), ContentType: result.ContentType, Modified: file.Modified}, nil
}

// ConfigStatus is ReloadStatus as the API gives it.
func (s *Service) ConfigStatus() wire.ConfigStatus {
	lines := func(problems []config.Problem) (lines []string) {
		for _, p := range problems {
			lines = append(lines, p.Error())
		}
		return lines
	}
	r := s.ReloadStatus()
	return wire.ConfigStatus{OK: r.OK, Error: r.Error, TriedAt: r.TriedAt, LoadedAt: r.LoadedAt, Warnings: lines(r.Warnings),
		TenantsAt: r.TenantsAt, TenantsError: r.TenantsError, BadRows: lines(r.BadRows)}
}

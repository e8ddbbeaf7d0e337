package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/config"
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
// it until the dispatcher has drained. Call it before Run. It returns the
// server's URL. Close frees the address, whether or not Run was called.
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
	s.listeners = append(s.listeners, listener)
	s.Go(func(ctx context.Context) error { return serve(ctx, server, listener) })
	return scheme + "://" + listener.Addr().String(), nil
}

func listen(c *config.Config) (net.Listener, error) {
	listener, err := net.Listen("tcp", c.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or set another address with listen in %s", c.Listen, c.Path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve on %s; set another address with listen in %s (%w)", c.Listen, c.Path, err)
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
	<-failed //nolint:errcheck // always http.ErrServerClosed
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

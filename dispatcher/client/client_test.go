package client_test

// What a Client does with a real server is tested with the server, in package httpapi.

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

func serve(t *testing.T, handler http.HandlerFunc) (*client.Client, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL+"/", client.Options{Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	return c, server
}

func TestWhatIsNotWeirIsUnreachable(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusNotFound, http.StatusBadGateway, 0} {
		c, server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html>")
		})
		if status == 0 {
			server.Close()
		}
		_, err := c.Submit(t.Context(), task.Request{Job: "ping"})
		unreachable, ok := errors.AsType[*client.UnreachableError](err)
		if !ok || unreachable.Server != server.URL || !errors.Is(err, task.ErrUnavailable) || strings.Contains(err.Error(), "secret") {
			t.Errorf("status %d: got %v", status, err)
		}
	}
}

func TestAddressIsCheckedWithoutShowingIt(t *testing.T) {
	for _, address := range []string{"", "redis://host", "http://me:hunter2@host", "http://host?token=hunter2", "http://ho st"} {
		if _, err := client.New(address, client.Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestDownloadsNameStaysInItsFolder(t *testing.T) {
	for sent, want := range map[string]string{`../../.profile`: "profile", `C:\\dir\\a.csv`: "a.csv", `..`: task.ID{}.String()} {
		c, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Disposition", `attachment; filename="`+sent+`"`)
		})
		file, err := c.Output(t.Context(), task.ID{})
		if err != nil {
			t.Fatal(err)
		}
		if file.Close(); file.Name != want {
			t.Errorf("%s: got %q, want %q", sent, file.Name, want)
		}
	}
}

func TestAPageIsNoDownload(t *testing.T) {
	c, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Log in") })
	if _, err := c.Output(t.Context(), task.ID{}); err == nil || !strings.Contains(err.Error(), "something else answered") {
		t.Errorf("got %v", err)
	}
}

func TestStreamThatJustEndsIsCutOff(t *testing.T) {
	c, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, ": watching\n\n") })
	events, err := c.Watch(t.Context(), task.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, err = range events {
		continue
	}
	if !errors.Is(err, task.ErrCutOff) {
		t.Errorf("got %v", err)
	}
}

func TestClientLinksNoPartOfTheServer(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, heavy := range []string{"danielgtaylor/huma", "prometheus", "internal/core", "gocron"} {
		if strings.Contains(string(linked), heavy) {
			t.Errorf("the client links %s", heavy)
		}
	}
}

// canned answers every request with its text.
type canned string

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(c)))}, nil
}

func FuzzEveryStreamEndsWithAnError(f *testing.F) {
	f.Add(": watching\n\nevent: task\ndata: {\"job\":\"a\",\"state\":\"ready\"}\n\nevent: error\ndata: {\"code\":\"cut_off\"}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		c, _ := client.New("weir.test", client.Options{HTTP: &http.Client{Transport: canned(stream)}})
		events, err := c.Watch(t.Context(), task.Filter{})
		if err != nil {
			t.Fatal(err)
		}
		for _, err = range events {
			continue
		}
		if _, ok := errors.AsType[*task.Error](err); !ok {
			t.Errorf("it ended with %v", err)
		}
	})
}

package testserver_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
)

// ask sends one inline command to Redis and returns the first line of the reply.
func ask(addr, command string, wait time.Duration) (string, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(wait))
	fmt.Fprintf(conn, "%s\r\n", command)
	line, err := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(line), err
}

// await repeats a question until it gets the wanted answer, or none if that is empty.
func await(t *testing.T, addr, command, want string) {
	t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for now := range time.Tick(5 * time.Millisecond) {
		got, err := ask(addr, command, 10*time.Second)
		if got == want {
			return
		}
		if now.After(deadline) {
			t.Fatalf("%s = %q, %v; want %q", command, got, err, want)
		}
	}
}

func TestRedisKeepsItsPortAndDataThroughACrash(t *testing.T) {
	r := testserver.NewRedis(t)
	await(t, r.Addr(), "SET k 1", "+OK")
	r.Kill()
	await(t, r.Addr(), "PING", "")
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, r.Addr(), "EXISTS k", ":1")
}

func TestPostgresKeepsItsSettingsThroughARestart(t *testing.T) {
	t.Parallel()
	p := testserver.NewPostgres(t, "max_connections=20")
	p.Stop()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	conn, err := pgx.Connect(t.Context(), p.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	var got string
	if err := conn.QueryRow(t.Context(), "SHOW max_connections").Scan(&got); err != nil || got != "20" {
		t.Fatalf("max_connections = %q, %v; want 20", got, err)
	}
}

func TestFailedStartQuotesTheServer(t *testing.T) {
	_, err := testserver.StartRedis("--no-such-setting", "1")
	if err == nil || !strings.Contains(err.Error(), "no-such-setting") {
		t.Fatalf("got %v, want the server's complaint", err)
	}
}

func TestServerDiesWithItsProcess(t *testing.T) {
	if os.Getenv("TESTSERVER_CHILD") != "" {
		fmt.Println(testserver.NewRedis(t).Addr())
		<-time.After(time.Minute)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TESTSERVER_CHILD=1")
	out, err := child.StdoutPipe()
	if err := errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	var addr string
	if _, err := fmt.Fscanln(out, &addr); err != nil {
		t.Fatal(err)
	}
	await(t, addr, "PING", "+PONG")
	_ = child.Process.Kill()
	_ = child.Wait()
	await(t, addr, "PING", "")
}

func TestProxyFaults(t *testing.T) {
	r := testserver.NewRedis(t)
	p := testserver.NewProxy(t, r.Addr())
	unanswered := func(command string, wantTimeout bool, wait time.Duration) {
		t.Helper()
		if got, err := ask(p.Addr(), command, wait); err == nil || os.IsTimeout(err) != wantTimeout {
			t.Fatalf("%s = %q, %v; want a failure, timeout %v", command, got, err, wantTimeout)
		}
	}

	p.Cut()
	unanswered("SET cut 1", false, 10*time.Second)
	p.DropReplies()
	unanswered("SET dropped 1", true, 50*time.Millisecond)
	await(t, r.Addr(), "EXISTS dropped", ":1")
	p.Silence()
	unanswered("SET late 1", true, 50*time.Millisecond)
	await(t, r.Addr(), "EXISTS cut late", ":0")
	p.Heal()
	await(t, p.Addr(), "EXISTS late", ":1")

	p.Delay(20 * time.Millisecond)
	start := time.Now()
	await(t, p.Addr(), "PING", "+PONG")
	if took := time.Since(start); took < 40*time.Millisecond {
		t.Errorf("a round trip took %v, want two delays of 20ms", took)
	}
}

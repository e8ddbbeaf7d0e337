package httpcall

import (
	"errors"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Nothing is dialled: these are only numbers.
func TestAddressClasses(t *testing.T) {
	for text, want := range map[string][2]bool{
		"203.0.113.7": {true, true}, "2001:db8::7": {true, true}, "64:ff9b::203.0.113.7": {true, true}, "::ffff:203.0.113.7": {true, true},
		"10.1.2.3": {true, false}, "::1": {true, false}, "0.0.0.0": {true, false}, "0.1.2.3": {true, false}, "100.64.0.9": {true, false},
		"198.18.0.7": {true, false}, "240.0.0.7": {true, false}, "fd12::7": {true, false}, "fec0::7": {true, false},
		"::ffff:10.1.2.3": {true, false}, "64:ff9b::10.1.2.3": {true, false}, "64:ff9b:1::7": {true, false}, "2002:a01:203::": {true, false},
		"169.254.7.7": {false, false}, "64:ff9b::169.254.7.7": {false, false}, "fe80::7%eth0": {false, false}, "168.63.129.16": {false, false},
	} {
		ip := netip.MustParseAddr(text)
		if got := [2]bool{checkOrdinary(ip) == nil, checkPublic(ip) == nil}; got != want {
			t.Errorf("%s: ordinary and public are %v, want %v", ip, got, want)
		}
	}
}

func TestRetryAfterSetsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(from time.Duration) string { return time.Now().Add(from).UTC().Format(http.TimeFormat) }
		request, _ := http.NewRequest(http.MethodPost, "http://a.example", nil)
		for header, want := range map[string]time.Duration{
			"7": 7 * time.Second, date(time.Minute): time.Minute, date(-time.Minute): 0, "soon": 0, "-1": 0, "999999999": maxRetryAfter,
		} {
			err := classify(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {header}}, Request: request}, "")
			if failure, _ := errors.AsType[*task.Failure](err); failure.After != want {
				t.Errorf("Retry-After: %s waits %s, want %s", header, failure.After, want)
			}
		}
	})
}

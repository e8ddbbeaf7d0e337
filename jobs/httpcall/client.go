package httpcall

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	maxRedirects = 5
	// idleConnections keeps one for each task of a large lane; Go's default of
	// two would open a new one for nearly every task of a flood.
	idleConnections = 1024
)

var (
	errPrivate   = errors.New(`the address is not public; to let this job call your own network, set "public_only: false"`)
	errLinkLocal = errors.New("a host that differs from task to task may not be a link-local or cloud metadata address")
)

// The clients are shared, so that connections outlast a reload.
var (
	openClient   = newClient(func(netip.Addr) error { return nil }, http.ProxyFromEnvironment)
	tenantClient = newClient(checkOrdinary, http.ProxyFromEnvironment)
	// A proxy would do the connecting, where the address cannot be checked.
	publicClient = newClient(checkPublic, nil)
)

func clientFor(publicOnly *bool, hostVaries bool) *http.Client {
	switch {
	case *cmp.Or(publicOnly, &hostVaries):
		return publicClient
	case hostVaries:
		return tenantClient
	}
	return openClient
}

var (
	// Clouds hand out the machine's credentials at these, and at link-local addresses.
	credentialServices = networks("100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::254/128")
	// reserved is what netip counts as global and not private, and the internet does not
	// route: "this network", carriers' and benchmarks' ranges, site-local, and tunnels to IPv4.
	reserved = networks("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/8", "fec0::/10", "2001::/32", "2002::/16")
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// networks returns a test of whether an address is in one of the prefixes.
func networks(texts ...string) func(netip.Addr) bool {
	prefixes := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefixes[i] = netip.MustParsePrefix(text)
	}
	return func(ip netip.Addr) bool {
		return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(ip) })
	}
}

// destination returns the IPv4 address that an IPv6 one stands for, or else that itself.
func destination(ip netip.Addr) netip.Addr {
	if ip = ip.WithZone(""); nat64.Contains(ip) {
		return netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.Unmap()
}

func checkOrdinary(ip netip.Addr) error {
	if ip = destination(ip); ip.IsLinkLocalUnicast() || credentialServices(ip) {
		return errLinkLocal
	}
	return nil
}

func checkPublic(ip netip.Addr) error {
	if ip = destination(ip); !ip.IsGlobalUnicast() || ip.IsPrivate() || reserved(ip) || credentialServices(ip) {
		return errPrivate
	}
	return nil
}

func newClient(check func(netip.Addr) error, proxy func(*http.Request) (*url.URL, error)) *http.Client {
	dialer := &net.Dialer{
		Timeout: 15 * time.Second,
		// The check comes after the name is resolved, so DNS cannot get around it.
		Control: func(_, address string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(address)
			if err == nil {
				err = check(to.Addr())
			}
			return task.Permanent(err)
		},
	}
	return &http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		Proxy:                  proxy,
		DialContext:            dialer.DialContext,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           idleConnections,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    15 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}}
}

// checkRedirect follows only the same request to the same server. Another would
// get the job's secrets, and a POST turned into a GET would succeed with nothing done.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

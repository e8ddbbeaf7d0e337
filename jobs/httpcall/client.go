package httpcall

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

const (
	maxRedirects = 5
	// idleConnections keeps one for each task of a large lane; Go's default of
	// two would open a new one for nearly every task of a flood.
	idleConnections = 1024
)

var errForbidden = errors.New("this job may not call that address")

// The clients are shared, so that connections outlast a reload.
var (
	openClient   = newClient(func(netip.Addr) bool { return true }, http.ProxyFromEnvironment)
	tenantClient = newClient(isOrdinary, http.ProxyFromEnvironment)
	publicClient = newClient(isPublic, nil)
)

func clientFor(publicOnly, hostVaries bool) *http.Client {
	switch {
	case publicOnly:
		return publicClient
	case hostVaries:
		return tenantClient
	}
	return openClient
}

var (
	// Clouds hand out the machine's credentials at these, and at link-local addresses.
	credentialServices = []netip.Addr{netip.MustParseAddr("100.100.100.200"), netip.MustParseAddr("fd00:ec2::254")}
	carrierNetwork     = netip.MustParsePrefix("100.64.0.0/10")
)

func isOrdinary(ip netip.Addr) bool {
	return !ip.IsLinkLocalUnicast() && !slices.Contains(credentialServices, ip)
}

func isPublic(ip netip.Addr) bool {
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !carrierNetwork.Contains(ip)
}

func newClient(allowed func(netip.Addr) bool, proxy func(*http.Request) (*url.URL, error)) *http.Client {
	dialer := &net.Dialer{
		Timeout: 15 * time.Second,
		// The check comes after the name is resolved, so DNS cannot get around it.
		Control: func(_, address string, _ syscall.RawConn) error {
			if to, err := netip.ParseAddrPort(address); err != nil || !allowed(to.Addr().Unmap().WithZone("")) {
				return errForbidden
			}
			return nil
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

// Package httpcall is the http job: each attempt is one request.
//
// The operator and the tenant's params choose where it goes; a payload never
// does. A URL or a header may hold a credential, so errors name only the host.
// A handler may be called concurrently.
package httpcall

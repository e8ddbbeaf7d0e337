// Package httpapi serves a dispatcher over HTTP: the routes under /v1, the two
// probes, /metrics and /openapi.json. Package client calls it.
//
// Each route is declared once, with the role that it needs, its query parameters
// and the types of its bodies. Huma makes the OpenAPI document from that, and the
// same declaration is what a request is checked against. Bodies do not go through
// huma's validation, which reads each a second time with every number as a
// float64, and whose form of error is global to the program.
//
// Who may see what is decided in package access, which the dashboard shares.
package httpapi

// Package metrics exports a dispatcher's figures to Prometheus.
//
// A scrape reads them from the dispatcher, so nothing is counted on the path of a
// task. Every label comes from the settings or from a closed list. Only the leader
// exports the figures that replicas share, so a sum over them counts each once.
package metrics

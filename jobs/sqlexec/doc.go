// Package sqlexec is the sql job: it runs statements in one transaction, for
// one tenant. Either all of them are committed or none is.
//
// A Job may be used concurrently.
package sqlexec

// Package storetest checks a store against the contract of package store, and
// measures it. Every store passes the same suite.
package storetest

// Package config reads weir.yaml and the CSV files that it names.
//
// [Load] reports every fault at once, each with its file, line and column, and
// touches no database or network. What it returns can be run: package service
// builds the process that a Config describes.
//
// A Config never changes, so it may be shared between goroutines. [Config.Reload]
// and [Config.WithQueryRows] return a new one.
package config

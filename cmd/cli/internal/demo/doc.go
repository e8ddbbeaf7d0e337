// Package demo is "weir demo": the 17:00 flood on sample data.
//
// It writes a database and a weir.yaml into a new folder, and serves that file as
// "weir serve" would. It adds two things of its own: a pause in each report, which
// stands for a database of production size, and a webhook that stands for the
// on-call chat. Every figure that it prints is read back from the run.
package demo

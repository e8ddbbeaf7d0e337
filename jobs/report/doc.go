// Package report is the report job: it streams the rows of a query into a CSV,
// XLSX, HTML or JSON file for one tenant.
//
// Numbers keep every digit, times are in the task's zone, NULL is not zero, and
// text never becomes a formula or markup. A report is whole or it fails: a
// limit never cuts one short, and no file has its name before its last row.
//
// A Job may be used concurrently.
package report

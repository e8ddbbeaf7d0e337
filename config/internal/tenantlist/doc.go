// Package tenantlist reads lists of tenants from a CSV file or the rows of a query.
//
// The column tenant, or else id, is the name. timezone, calendar, share,
// max_running, schema and source are settings; <schedule>.at, .days, .cron and
// .enabled override a schedule; any other dotted column is an error; the rest are
// params. Letter case and spacing in the header do not count. An empty cell inherits.
// In a file, a row that starts with # is a comment, and a further header applies
// to the rows under it.
//
// A bad row spoils only itself: it is handed back with its Fault.
package tenantlist

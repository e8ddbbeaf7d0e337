// Package settings is an example with no Go in it: tenants choose their report's
// time and zone in the application's own table, and weir follows it. In this folder:
//
//	sqlite3 app.db < app.sql
//	weir serve
//
// and beside that:
//
//	weir tenants list
//	sqlite3 app.db "update report_settings set enabled = true, report_time = '8:15' where account = 'initech'"
//	weir tenants list
package settings

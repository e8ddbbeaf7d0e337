// Package channel builds the sender that notify.Options describes, and keeps
// it within its service's limits of rate and file size.
package channel

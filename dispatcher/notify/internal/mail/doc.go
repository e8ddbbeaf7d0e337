// Package mail sends plain-text mail with an optional attachment over SMTP.
// One refused recipient does not keep a message from the others.
package mail

// Package redact finds the credentials in a URL, header, script or statement,
// and hides them where they come back in a reply or in a program's output.
//
// It goes by the name beside a value, and by the shape of a token. A short
// password under an innocent name is not found.
package redact

// Package command is the command job: each attempt runs one program.
//
// The program and its arguments are fixed by the operator. What varies from task
// to task arrives on standard input and in the environment, so a tenant's text
// is never read as an option or as shell code. A handler may be called concurrently.
package command

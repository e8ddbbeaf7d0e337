// Package task is the vocabulary that the dispatcher, its HTTP API and its
// client share: tasks and their states, the settings of lanes, jobs and tenants,
// requests, figures and errors. Everything here is plain data.
package task

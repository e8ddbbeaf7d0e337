// Package notifytest has local stand-ins for the services that package notify
// sends to. Each refuses what the real one would: a wrong signature, a message
// past its size, a sender past its rate. They may be used concurrently.
package notifytest

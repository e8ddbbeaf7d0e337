// Package notify is what the senders of alerts and reports share: a Message,
// the Sender that carries it, and an Error that says whether to try again.
//
// Each service has a subpackage; package channel picks one from Options, and
// package notifytest has a strict fake of each. Every sender may be called
// concurrently, makes one attempt, keeps a message's text from becoming markup
// or a mention, cuts it to the service's limit, and keeps its address and
// secrets out of its errors.
package notify

// Package notify is what the senders of alerts and reports share: a Message,
// the Sender that carries it, and an Error that says whether to try again.
//
// Package channel builds the sender that Options describes, and package
// notifytest has a strict fake of each service. Every sender may be called
// concurrently, makes one attempt, keeps a message's text from becoming markup
// or a mention, cuts it to the service's limit, and keeps its address and
// secrets out of its errors.
package notify

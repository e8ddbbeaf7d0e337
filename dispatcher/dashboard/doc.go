// Package dashboard is a dispatcher's web pages. They are drawn on the server
// from embedded templates, load nothing from elsewhere, and work without
// JavaScript, which only keeps them current.
//
// Who may see and do what is decided by package access. Each route names its
// need, and every read and change of tasks goes through an [access.Scoped].
//
// A summary looks at every task, so a page asks for few, and viewers share the
// recent ones. The charts come from a ring of samples that [Dashboard.Run]
// fills: an hour of them, in this process's memory.
//
// Links in the templates are relative to a base element, so the pages work
// under any prefix. A Dashboard may serve requests concurrently.
package dashboard

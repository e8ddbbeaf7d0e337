// Package cli is the weir command line. Import it to ship a binary that has every
// command of weir, and jobs written in Go besides:
//
//	func main() {
//		cli.Main(cli.Options{Service: service.Options{
//			Register: func(d *dispatcher.Dispatcher) error {
//				dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{})
//				return nil
//			},
//		}})
//	}
//
// Results go to standard output, and progress, warnings and errors to standard
// error. The exit status is 0, 1 for a failure, or 2 for wrong usage.
package cli

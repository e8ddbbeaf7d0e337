// Command weir runs and operates a task dispatcher. See docs/cli.md, or run weir --help.
package main

import "github.com/weir/weir/cmd/cli"

func main() { cli.Main(cli.Options{}) }

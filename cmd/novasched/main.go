// Command novasched is Nova's filter scheduler as a NATS worker, with its tools.
package main

import "github.com/novasched/novasched/cmd"

func main() { cmd.Main() }

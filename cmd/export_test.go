package cmd

// Run lets the tests, which are outside this package because the harness imports it, run a command line.
var Run = run

// NewRoot lets them read the help of every command.
var NewRoot = newRoot

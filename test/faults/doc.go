// Package faults runs real workers and NATS servers under load, breaks them,
// and compares what callers were told with the state that remains.
//
// go test runs each fault once. The long run also times the recovery:
//
//	go test ./test/faults -run Kills -v -timeout 30m -kills 50
package faults

// Package faults runs real workers and NATS servers under load, breaks them,
// and compares what callers were told with the state that remains and with a
// sequential model. docs/contributing.md describes the long runs.
package faults

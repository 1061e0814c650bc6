// Package release holds today's code to what earlier releases stored, and to the Go names that
// the manual promises. docs/contributing.md describes the corpora.
package release

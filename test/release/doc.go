// Package release holds today's code to what the release stored and exported.
// docs/contributing.md describes the corpus.
package release

#!/usr/bin/env bash
# Fails if a Go program that uses only the names which the manual promises would no longer compile.
set -euo pipefail
cd "$(dirname "$0")/../.."

module=$(go list -m)
release=$(sed -n 's/^\tReleaseCommit = "\(.*\)"/\1/p' test/harness/release.go)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
mkdir "$work/release"
git archive "$release" | tar -x -C "$work/release"
(cd "$work/release" && "$work/apidiff" -m -w "$work/release.api" "$module")

# apidiff exits 0 whatever it finds. The test picks out the changes to promised names.
"$work/apidiff" -m -incompatible "$work/release.api" "$module" >"$work/changes"
go test -tags apidiff ./test/release -count=1 -run NoPromisedNameHasChanged -changes "$work/changes" -release-docs "$work/release/docs"

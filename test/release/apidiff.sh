#!/usr/bin/env bash
# Fails if a Go program written against the release would no longer compile.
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

# apidiff exits 0 whatever it finds, and names each internal package that it leaves out.
"$work/apidiff" -m -incompatible "$work/release.api" "$module" 2>&1 | sed '/^Ignoring internal package/d' | tee "$work/found"
if [ -s "$work/found" ]; then
  echo "These changes break programs written against $release." >&2
  exit 1
fi

#!/bin/sh
# Builds the release archives and their checksums into dist/. `make dist` calls it.
# VERSION overrides what git describes.
set -eu
cd "$(dirname "$0")/../.."

commit=$(git describe --always --dirty 2>/dev/null || echo unknown)
version=${VERSION:-$(git describe --tags --match 'v*' --dirty 2>/dev/null || echo "v0.0.0-g$commit")}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
export CGO_ENABLED=0

build() {
	go build -trimpath -o "$1" \
		-ldflags "-s -w -X github.com/novasched/novasched/cmd/internal/commands.version=$version" ./cmd/novasched
}

common=$stage/common
mkdir -p "$common/completions" "$common/licenses"
cp LICENSE README.md docs/novasched.conf docs/deploy/*.service docs/deploy/nats-roles.conf "$common"
cp -R docs "$common/docs"

build "$stage/native"
"$stage/native" completion bash >"$common/completions/novasched.bash"
"$stage/native" completion zsh >"$common/completions/_novasched"
"$stage/native" completion fish >"$common/completions/novasched.fish"

# The binary contains these modules, whose licences ask to travel with it.
GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/novasched >"$stage/modules"
sort -u "$stage/modules" | while read -r module folder; do
	find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
		-exec cat {} + >"$common/licenses/$(echo "$module" | tr / _).txt"
done

rm -rf dist
mkdir dist
for arch in amd64 arm64; do
	name=novasched-$version-linux-$arch
	cp -R "$common" "$stage/$name"
	(export GOOS=linux GOARCH=$arch && build "$stage/$name/novasched")
	tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"
done
cd dist
sha256sum novasched-*.tar.gz | tee SHA256SUMS

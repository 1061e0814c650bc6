#!/bin/sh
# Builds an archive, a Debian package and an OCI image for each architecture, with their checksums.
# `make dist` calls it. Beside Go and GNU tar, it needs Debian's dpkg and ca-certificates. These variables change what it does:
#   VERSION   overrides what git describes
#   ARCHES    lists the architectures, as Go names them
#   DIST      names the folder for the results, in place of dist/
#   PROGRAM   names a novasched that was built for this machine, to be packed in place of new builds
set -eu
umask 022
cd "$(dirname "$0")/../.."

fail() {
	echo "dist.sh: $*" >&2
	exit 1
}

commit=$(git describe --always --dirty 2>/dev/null || echo unknown)
version=${VERSION:-$(git describe --tags --match 'v*' --dirty 2>/dev/null || echo "v0.0.0-g$commit")}
arches=${ARCHES:-amd64 arm64}
[ -z "${PROGRAM:-}" ] || arches=$(go env GOHOSTARCH)
dist=${DIST:-dist}

# The version becomes part of file names, of a Debian version and of an image's tag.
case ${version#v} in
*[!0-9A-Za-z.-]* | [!0-9]* | *- | "") fail "the version must be like v1.2.3 or v1.2.3-rc1, not '$version'" ;;
esac
command -v dpkg-deb >/dev/null || fail "dpkg-deb is missing; install dpkg"
# The image gets Mozilla's authorities alone. This machine's own bundle may hold private ones too.
authorities=/usr/share/ca-certificates/mozilla
[ -d $authorities ] || fail "$authorities is missing; install ca-certificates"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
common=$stage/common
out=$stage/out

# build FILE compiles the program for $GOOS and $GOARCH, or else for this machine.
build() {
	if [ -n "${PROGRAM:-}" ]; then
		install "$PROGRAM" "$1"
	else
		CGO_ENABLED=0 go build -trimpath -o "$1" \
			-ldflags "-s -w -X github.com/novasched/novasched/cmd/internal/commands.version=$version" ./cmd/novasched
	fi
}

# gather fills $common with what is the same for every architecture.
gather() {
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
	# The clone may have been made with a stricter umask.
	chmod -R u=rwX,go=rX "$common"
}

# The next three functions each pack $program, which is built for $arch.

make_archive() {
	name=novasched-$version-linux-$arch
	cp -R "$common" "$stage/$name"
	cp "$program" "$stage/$name/novasched"
	tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
}

make_package() {
	root=$stage/package-$arch
	install -D "$program" "$root/usr/bin/novasched"
	install -D -m 644 "$common/novasched.conf" "$root/etc/novasched/novasched.conf"
	install -D -m 644 "$common/completions/novasched.bash" "$root/usr/share/bash-completion/completions/novasched"
	install -D -m 644 "$common/completions/_novasched" "$root/usr/share/zsh/vendor-completions/_novasched"
	install -D -m 644 "$common/completions/novasched.fish" "$root/usr/share/fish/vendor_completions.d/novasched.fish"
	install -D -m 644 LICENSE "$root/usr/share/doc/novasched/copyright"
	cp -R "$common/README.md" "$common/docs" "$common/licenses" "$root/usr/share/doc/novasched"
	mkdir -p "$root/usr/lib/systemd/system"
	for unit in "$common"/*.service; do
		sed 's|/usr/local/bin/|/usr/bin/|' "$unit" >"$root/usr/lib/systemd/system/${unit##*/}"
	done

	# In Debian's order, 1.2.3~rc1 comes before 1.2.3, and 1.2.3+4.gabc, which is four commits later, after it.
	debian_version=$(echo "${version#v}" | sed -E 's/-([0-9]+-g)/+\1/; s/^([0-9.]+)-/\1~/; s/-/./g')
	kilobytes=$(du -sk "$root" | cut -f 1)
	mkdir "$root/DEBIAN"
	sed "s/@VERSION@/$debian_version/; s/@ARCH@/$arch/; s/@KILOBYTES@/$kilobytes/" docs/deploy/debian/control >"$root/DEBIAN/control"
	echo /etc/novasched/novasched.conf >"$root/DEBIAN/conffiles"
	install docs/deploy/debian/postinst docs/deploy/debian/prerm "$root/DEBIAN"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/novasched_${debian_version}_$arch.deb" >/dev/null
}

digest() { sha256sum "$1" | cut -d ' ' -f 1; }

# store FILE TYPE moves a file among the blobs of $image, and prints the fields of its descriptor.
store() {
	sum=$(digest "$1")
	printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %d' "$2" "$sum" "$(wc -c <"$1")"
	mv "$1" "$image/blobs/sha256/$sum"
}

# make_layer FILE writes the image's whole file system as a tar. Only /var/lib/novasched belongs to $user.
make_layer() {
	root=$stage/layer-$arch
	install -D "$program" "$root/usr/bin/novasched"
	install -D -m 644 LICENSE "$root/usr/share/doc/novasched/LICENSE"
	cp -R "$common/licenses" "$root/usr/share/doc/novasched"
	mkdir -p "$root/etc/ssl/certs" "$root/var/lib/novasched"
	mkdir -m 1777 "$root/tmp"
	awk 1 "$authorities"/*.crt >"$root/etc/ssl/certs/ca-certificates.crt" # unlike cat, this ends each file's last line
	echo "novasched:x:$user:$user::/var/lib/novasched:" >"$root/etc/passwd"
	echo "novasched:x:$user:" >"$root/etc/group"
	tar -C "$root" --owner=0 --group=0 --numeric-owner --exclude var/lib/novasched -cf "$1" etc tmp usr var
	tar -C "$root" --owner="$user" --group="$user" --numeric-owner -rf "$1" var/lib/novasched
}

make_image() {
	user=65532
	image=$stage/image-$arch
	mkdir -p "$image/blobs/sha256"
	make_layer "$stage/layer"
	cat >"$stage/config" <<-END
		{"architecture": "$arch", "os": "linux",
		"config": {"User": "$user:$user", "Env": ["PATH=/usr/bin"], "Entrypoint": ["/usr/bin/novasched"], "Cmd": ["serve"],
		"WorkingDir": "/var/lib/novasched", "Volumes": {"/var/lib/novasched": {}}},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest "$stage/layer")"]}}
	END
	gzip -n "$stage/layer"

	# Docker before version 25 reads this file in place of index.json.
	cat >"$image/manifest.json" <<-END
		[{"RepoTags": ["novasched:$version"], "Config": "blobs/sha256/$(digest "$stage/config")",
		"Layers": ["blobs/sha256/$(digest "$stage/layer.gz")"]}]
	END
	cat >"$stage/manifest" <<-END
		{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
		"config": {$(store "$stage/config" config.v1+json)}, "layers": [{$(store "$stage/layer.gz" layer.v1.tar+gzip)}]}
	END
	cat >"$image/index.json" <<-END
		{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json",
		"manifests": [{$(store "$stage/manifest" manifest.v1+json), "platform": {"architecture": "$arch", "os": "linux"},
		"annotations": {"org.opencontainers.image.ref.name": "$version", "io.containerd.image.name": "docker.io/library/novasched:$version"}}]}
	END
	echo '{"imageLayoutVersion": "1.0.0"}' >"$image/oci-layout"
	tar -C "$image" --owner=0 --group=0 --numeric-owner -cf "$out/novasched-$version-linux-$arch.oci.tar" oci-layout index.json manifest.json blobs
}

gather
mkdir "$out"
for arch in $arches; do
	program=$stage/novasched-$arch
	(export GOOS=linux GOARCH="$arch" && build "$program")
	make_archive
	make_package
	make_image
done

# The results of an earlier run go only now that this one has succeeded.
mkdir -p "$dist"
rm -f "$dist"/novasched-*.tar.gz "$dist"/novasched-*.oci.tar "$dist"/novasched_*.deb
(cd "$out" && sha256sum novasched*) | tee "$dist/SHA256SUMS"
mv "$out"/* "$dist"

#!/usr/bin/env bash
# Builds the command for each system into dist/: a static binary with its manual and completions in
# each archive, and their checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir -p dist "$work/completions"
dist=$PWD/dist

go build -o "$work/backoff" ./cmd/backoff
for target in bash:backoff.bash zsh:_backoff fish:backoff.fish powershell:backoff.ps1; do
	"$work/backoff" completion "${target%:*}" >"$work/completions/${target#*:}"
done

for os in linux darwin windows; do
	for arch in amd64 arm64; do
		name=backoff_${os}_$arch
		mkdir "$work/$name"
		# -buildvcs puts the commit into --version.
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -buildvcs=auto -ldflags='-s -w' -o "$work/$name/" ./cmd/backoff
		cp -R README.md docs "$work/completions" "$work/$name/"
		if [[ $os == windows ]]; then
			(cd "$work" && zip -qr "$dist/$name.zip" "$name")
		else
			tar -C "$work" -czf "$dist/$name.tar.gz" "$name"
		fi
	done
done

cd dist
sha256sum backoff_* >checksums.txt
cat checksums.txt

#!/usr/bin/env bash
# Makes each adapter module require the root module at the current commit, which must then never be rewritten.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
if tag=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
	echo "pin: this commit is $tag, so its version depends on a tag; in each adapter run: go get $module@COMMIT" >&2
	exit 1
fi
version=v0.0.0-$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --abbrev=12 --format=%cd-%h)
for file in backoff*/go.mod; do
	go mod edit -require "$module@$version" "$file"
done
echo "$version"

#!/usr/bin/env bash
# Packs a finished release build into conda packages. `./dev package` runs it, with rattler-build on the PATH.
# Usage: build_channel.sh BUILD_DIR ENVIRONMENT CHANNEL, where ENVIRONMENT is the one that the build used.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$1 environment=$2 channel=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The package millrace-NAME holds the build's install component NAME.
while read -r component; do
  cmake --install "$build" --component "$component" --prefix "$scratch/millrace-$component" >/dev/null
done < <(grep -oP '^ +name: millrace-\K\w+' "$here/recipe.yaml")

# The licence must be beside the recipe.
mkdir "$scratch/recipe"
cp "$here/recipe.yaml" "$here/../../LICENSE" "$scratch/recipe"

# An environment has a file NAME-VERSION-BUILD.json for each of its packages.
for record in "$environment"/conda-meta/*.json; do
  [[ $(basename "$record") =~ ^(.+)-([^-]+)-[^-]+$ ]]
  echo "${BASH_REMATCH[1]//-/_}: [\"${BASH_REMATCH[2]}\"]"
done >"$scratch/versions.yaml"

MILLRACE_VERSION=$(grep -oP '^CMAKE_PROJECT_VERSION:STATIC=\K.*' "$build/CMakeCache.txt")
# Counting commits makes a later build of the same version an update. A copy without the history counts as the first.
MILLRACE_BUILD_NUMBER=$(git -C "$here" rev-list --count HEAD 2>/dev/null || echo 0)
export MILLRACE_VERSION MILLRACE_BUILD_NUMBER MILLRACE_STAGED=$scratch

if ! rattler-build build --recipe "$scratch/recipe" --variant-config "$scratch/versions.yaml" --channel conda-forge \
  --output-dir "$channel" --package-format conda:3 --test skip --log-style plain >"$scratch/log" 2>&1; then
  cat "$scratch/log" >&2
  exit 1
fi
# rattler-build leaves its empty work folders, and packages that only their owner can read.
find "$channel/bld" -type d -empty -delete
chmod +r "$channel"/*/millrace-*.conda

echo "The packages are in $(realpath "$channel"). To install them:"
echo "  micromamba create --name millrace --channel $(printf %q "$(realpath "$channel")") --channel conda-forge millrace"

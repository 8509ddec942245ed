# shellcheck shell=bash
# What the shell tests share. They run in a scratch folder, which is removed afterwards.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

skip() {
  echo "SKIPPED: $1"
  exit 77
}

expect_equal() { [[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""; }

# expect_exit STATUS TEXT COMMAND...: the command exits so, and prints TEXT.
expect_exit() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] || fail "expected status $1 and \"$2\", got $status and: $output"
}

sorted_lines() { cat "$@" | LC_ALL=C sort; }

#!/usr/bin/env bash
# Shows that the check of the manual can fail. Usage: broken_test.sh COMPILER [FLAG...]
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/script.sh
source "$here/../support/script.sh"

! python "$here/compile_blocks.py" "$here/broken.md" -- "$@" 2>errors || fail "a broken block passed"
expect_equal "$(grep -oP 'broken\.md:\K\d+(?=:\d+: error)' errors | xargs)" "7 12 16 20"
grep --quiet "paste any C++ block" errors || fail "the check gave no advice"

#!/usr/bin/env bash
# Usage: expect_one_error.sh TEXT COMPILER_COMMAND...
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

LC_ALL=C "${@:2}" >output 2>&1 && fail "it compiled"
errors=$(grep ' error: ' output)
[[ $(wc -l <<<"$errors") == 1 && $errors == *"$1"* ]] || fail "expected one error with \"$1\", got:
$(cat output)"

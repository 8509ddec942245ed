#!/usr/bin/env bash
# Runs a test, and fails if ThreadSanitizer reports on any process that it starts. Usage: fail_on_races.sh COMMAND...
# The jobs' own statuses would not do, since the tests kill some jobs and expect others to fail.
set -euo pipefail
shopt -s nullglob

folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT
here=$(dirname "$(realpath "$0")")
export TSAN_OPTIONS="log_path=$folder/report exitcode=0 suppressions=$here/suppressions.txt"

status=0
"$@" || status=$?
reports=("$folder"/report.*)
if [[ ${#reports[@]} -gt 0 ]]; then
  cat "${reports[@]}"
  exit 1
fi
exit $status

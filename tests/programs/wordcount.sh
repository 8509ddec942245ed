#!/usr/bin/env bash
# Word count as a process. Usage: wordcount.sh CASE PROGRAM CONFORMANCE_DIR
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"
wordcount=$2
conformance=$3

distinct_words() { seq "$1" | tr 0-9 a-j; }

write_earlier_output() {
  echo earlier >earlier.txt
  "$wordcount" --input=earlier.txt --output=out/counts
}

expect_only_earlier_output() {
  expect_equal "$(ls -A out)" counts-00000-of-00001
  expect_equal "$(cat out/*)" "earlier: 1"
}

king_lear() {
  [[ -f $conformance/kinglear.txt ]] || skip "kinglear.txt is not in $conformance"
  for flags in --workers=1 --workers=5 --memory_limit=64KB --runner=DirectRunner; do
    "$wordcount" --input="$conformance/kinglear.txt" --output=out/counts "$flags"
    expect_equal "$(awk '{ words += $2 } END { print words, NR }' out/*)" "28636 4555"
    expect_equal "$(sorted_lines out/* | sha256sum)" "02875e6e979c7fe5a5595fe8ff2d3988abd3b6dc868281ddf73934def3bed30d  -"
  done
}

bad_flags() {
  expect_exit 0 "Output path prefix (required)" "$wordcount" --help
  expect_exit 2 "missing required option --output" "$wordcount"
  expect_exit 2 "unknown option --ouput; did you mean --output?" "$wordcount" --ouput=counts
}

missing_input() {
  write_earlier_output
  expect_exit 1 'no file matches "nowhere/*.txt"' "$wordcount" --input='nowhere/*.txt' --output=out/counts
  expect_exit 1 "wordcount.cpp:" "$wordcount" --input='nowhere/*.txt' --output=out/counts
  expect_only_earlier_output
}

with_small_files() { (ulimit -f 64 && exec "$@"); }

full_disk() {
  write_earlier_output
  distinct_words 200000 >words.txt
  expect_exit 1 "File too large" with_small_files "$wordcount" --input=words.txt --output=out/counts
  expect_exit 1 "give another --temp_location" \
    with_small_files "$wordcount" --input=words.txt --output=out/counts --memory_limit=100KB --temp_location=spill
  expect_only_earlier_output
  expect_equal "$(ls -A spill)" ""
}

has_spill_file() { [[ -n $(find "/proc/$1/fd" -lname "$PWD/spill/*") ]]; }
has_pending_shard() { compgen -G 'out/.millrace-*' >/dev/null; }

# interrupt_when CONDITION: sends Ctrl-C's signal to a long job as soon as the condition holds.
interrupt_when() {
  local job status=0
  env --default-signal=INT "$wordcount" --input=words.txt --output=out/counts --memory_limit=8MB --temp_location=spill &
  job=$!
  until "$1" "$job"; do
    kill -0 "$job" || fail "the job ended before $1"
    sleep 0.005
  done
  kill -INT "$job"
  wait "$job" || status=$?
  expect_equal "$status" 130
  expect_only_earlier_output
  expect_equal "$(ls -A spill)" ""
}

interrupt() {
  write_earlier_output
  distinct_words 4000000 >words.txt
  interrupt_when has_spill_file
  interrupt_when has_pending_shard
}

"$1"

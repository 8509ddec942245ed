#!/usr/bin/env bash
# The streaming examples as processes. Usage: streaming_examples.sh CASE BIN_DIR
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"
bin=$2

# await COMMAND...: until it succeeds.
await() {
  for _ in $(seq 6000); do
    if "$@"; then return; fi
    sleep 0.01
  done
  fail "never true: $*"
}

output() { sorted_lines out/* 2>/dev/null | tr '\n' , || true; }
output_is() { [[ $(output) == "$1" ]]; }
arrive() { printf '%b' "$2" >new && mv new "in/$1"; }

windowed_batch() {
  mkdir in
  arrive 1.txt '130000\tlate it is not\r\n\r\n-1\tbefore\r\n59999\tit is\r\n0\tit\r\n'
  "$bin/windowed_wordcount" --input='in/*' --output=out/counts --window=60s
  expect_equal "$(output)" "-60000 before: 1,0 is: 1,0 it: 2,120000 is: 1,120000 it: 1,120000 late: 1,120000 not: 1,"
  arrive 2.txt 'noon\ttext\n'
  expect_exit 1 'element: "noon\ttext"' "$bin/windowed_wordcount" --input='in/*' --output=out/counts
}

start_watching() {
  "$bin/windowed_wordcount" --input='in/*' --output=out/counts --window=10s --watch --max_out_of_order=5s \
    --files_arrive_whole "$@" 2>>log &
  job=$!
  trap 'kill -KILL "$job" 2>/dev/null; rm -rf "$scratch"' EXIT
}

windowed_watch() {
  mkdir in
  start_watching
  arrive 1.txt '1000\ta\n14000\tb\n'
  arrive 2.txt '9000\ta\n15000\tb\n'
  await output_is "0 a: 2,"
  arrive 3.txt '2000\ta\n25000\tc\n'
  await output_is "0 a: 2,10000 b: 2,"
  grep -q "dropped 1 late" log || fail "the late line was not logged"
}

windowed_stop() {
  mkdir in
  arrive 1.txt '1000\ta\n16000\tb\n'
  start_watching --checkpoint_dir=state --checkpoint_interval=50ms
  await output_is "0 a: 1,"
  expect_exit 1 "another job is working" "$bin/windowed_wordcount" --input='in/*' --output=out/counts --checkpoint_dir=state
  kill -TERM "$job"
  wait "$job" || fail "SIGTERM did not end it well"

  rm out/*
  arrive 2.txt '17000\tb\n30000\tc\n'
  start_watching --checkpoint_dir=state --checkpoint_interval=50ms --workers=3
  await output_is "10000 b: 2,"
}

leaderboard() {
  "$bin/leaderboard" --events=400 --window=400ms >panes
  for timing in early "on time" late; do grep -q "Z $timing " panes || fail "no $timing pane"; done
  # Panes accumulate, so the last of each window and team is its total.
  expect_equal "$(awk '{ last[$1 $(NF-1)] = $NF } END { for (each in last) sum += last[each]; print sum }' panes)" \
    "$(seq 0 399 | awk '{ sum += 1 + $1 % 7 } END { print sum }')"
}

sessions() {
  "$bin/sessions" --clicks=120 >visits
  expect_equal "$(grep user0 visits)" "user0: 10 clicks from 1970-01-01T00:00:00.000Z to 1970-01-01T00:00:18.000Z
user0: 20 clicks from 1970-01-01T00:01:21.000Z to 1970-01-01T00:01:58.000Z"
  expect_equal "$(awk '{ sum += $2 } END { print sum }' visits)" 120
}

"$1"

#!/usr/bin/env bash
# Gets Millrace as a user would, and builds and runs projects with it. Usage: run.sh CASE SOURCE_DIR [BUILD_DIR]
project=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/environments.sh
source "$project/../../tools/environments.sh"
# shellcheck source=tests/support/script.sh
source "$project/../support/script.sh"
source_dir=$2
build_dir=${3:-}

needs_bare_root() {
  dpkg --status libc6 >/dev/null 2>&1 || skip "this needs Debian's C library"
  unshare --map-root-user --mount true || skip "this needs a user namespace of its own"
}

# bundle BUILD_DIR PROGRAM: puts it in root/opt/PROGRAM.
bundle() {
  cmake --build "$1" --target "$2_bundle"
  mkdir -p root/opt
  cp -r "$1/bundle/$2" root/opt
}

in_bare_root() { "$project/bare_root.sh" "$scratch/root" "$@"; }

build_and_run() {
  cmake -S "$project" -B build -DEXAMPLES="$source_dir/examples" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@"
  cmake --build build --parallel "$(nproc)"
  ! grep -E '"command".*wordcount\.cpp' build/compile_commands.json | grep -E ' -(W|O|f|m|DNDEBUG)' ||
    fail "Millrace added compiler flags to the user's program"

  echo "to be or not to be" >in.txt
  build/wordcount --input=in.txt --output=out/counts
  expect_equal "$(sorted_lines out/* | tr '\n' ,)" "be: 2,not: 1,or: 1,to: 2,"
  expect_exit 1 "wordcount.cpp:" build/wordcount --input=missing.txt --output=out/counts
  build/plugin_host
}

# check_starter COMMAND...: the clock decides which window an order is in, but they span several, and their sums are fixed.
check_starter() {
  "$@" --orders=200 --rate=1000 --window=50ms >printed
  expect_equal "$(tail -n 1 printed)" "large orders: 40"
  head -n -1 printed >sums
  expect_equal "$(awk '{ sum[$2] += $3 } END { print sum["east"], sum["north"], sum["west"] }' sums)" "37000 36700 36300"
  [[ $(cut -d ' ' -f 1 sums | sort -u | wc -l) -gt 1 ]] || fail "the starter printed only one window"
}

build_channel() {
  (
    use_environment package "$source_dir/tools/package/environment.yml"
    "$source_dir/tools/package/build_channel.sh" "$build_dir" "$environments/build" "$scratch/channel"
  )
}

# enter_environment PACKAGE...: creates it afresh, and leaves only it and the system within reach. Call it in a subshell.
enter_environment() {
  {
    echo "channels: [\"file://$scratch/channel\", conda-forge, nodefaults]"
    echo "dependencies:"
    printf '  - %s\n' "$@"
  } >environment.yml
  create_environment "$scratch/environment" environment.yml
  unset CXX CMAKE_PREFIX_PATH CMAKE_CXX_COMPILER_LAUNCHER LD_LIBRARY_PATH
  export PATH=$scratch/environment/bin:/usr/bin:/bin
}

# As the starter's README says to.
first_job() {
  enter_environment millrace
  ! readelf --dynamic environment/bin/millrace | grep -F "$environments" || fail "the command looks into the checkout"
  ! grep -rF "$source_dir" environment/lib/cmake/Millrace || fail "the CMake package names the checkout"

  millrace new orders
  (cd orders && cmake -B build -G Ninja && cmake --build build)
  check_starter orders/build/orders
  bundle orders/build orders

  sed -i 's/Millrace 0.1 REQUIRED/& COMPONENTS kafka/' orders/CMakeLists.txt
  expect_exit 1 "millrace-kafka" cmake orders/build
}

every_component() {
  enter_environment millrace millrace-{portable,formats,kinesis,cloud,kafka,msk,http,postgres,messages}
  build_and_run -G Ninja
  ! grep -E 'PATH=/usr/(include|lib)' build/CMakeCache.txt || fail "the project took those from the system"
  expect_exit 2 "--checkpoint_dir would do nothing for this job on Spark" \
    build/wordcount --input=in.txt --output=out/counts --runner=spark --job_endpoint=localhost:9 --checkpoint_dir=c
  expect_exit 2 "--stream" build/kinesis_tail --output=out/x
  expect_exit 1 "must look like gs://BUCKET/KEY" build/reach --kind=text --address=gs://
  expect_exit 2 "Usage: millrace_boot" millrace_boot
  cmake --build build --target reach_bundle
}

conda_packages() {
  needs_bare_root
  build_channel

  (first_job)
  check_starter in_bare_root /opt/orders/orders
  expect_equal "$(cd root/opt/orders && echo * lib/* | sed -E 's|lib/lib||g; s|\.so[.0-9]*||g')" \
    "lib orders fmt gcc_s jemalloc stdc++ utf8proc z zstd"
  expect_equal "$(readelf --dynamic root/opt/orders/orders | grep -oP 'PATH.*\[\K.*(?=\])')" "\$ORIGIN/lib"

  (every_component)
  rm -rf environment
  export PYTHONPATH=$source_dir/tools/runners:$source_dir/tools/services:$source_dir/tests/support:$source_dir/tests/connectors
  BUNDLE=$scratch/build/bundle/reach python "$project/bundled_connectors.py"
}

# Each package must bring all that its whole library needs, with no help from the others.
each_package_alone() {
  [[ -n ${MILLRACE_SOAK:-} ]] || skip "it is slow, and ./dev soak runs it"
  build_channel
  for component in core portable formats aws kinesis cloud kafka msk http postgres messages expansion; do
    (
      enter_environment "millrace-$component" gxx cmake ninja
      cmake -S "$project/alone" -B "alone-$component" -G Ninja -DCOMPONENT="$component"
      cmake --build "alone-$component"
      "alone-$component/whole_library"
    )
  done
}

new_project() {
  use_environment validators "$project/environment.yml"
  MILLRACE=$build_dir/bin/millrace python "$project/new_project_test.py"
}

fetch_content() {
  unset CXX CMAKE_PREFIX_PATH CMAKE_CXX_COMPILER_LAUNCHER LD_LIBRARY_PATH
  export PATH=/usr/bin:/bin
  # shellcheck disable=SC2046
  dpkg --status $(cat "$source_dir/cmake/debian-packages.txt") >/dev/null 2>&1 ||
    skip "this needs Debian 12 with the packages in cmake/debian-packages.txt"

  # A repository of the working tree, so that changes are tested before they are committed.
  git init --quiet --initial-branch=main millrace
  cp -r "$source_dir"/{CMakeLists.txt,cmake,include,src} millrace
  git -C millrace add .
  git -C millrace -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet -m Snapshot
  build_and_run -DMILLRACE_GIT_URL="file://$PWD/millrace" -DCMAKE_CXX_COMPILER=g++-12

  needs_bare_root
  bundle build wordcount
  cp in.txt root
  expect_equal "$(in_bare_root /opt/wordcount/wordcount --input=in.txt --output=- | sorted_lines | tr '\n' ,)" \
    "be: 2,not: 1,or: 1,to: 2,"
}

"$1"

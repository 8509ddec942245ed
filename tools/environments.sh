# shellcheck shell=bash
# The conda-forge environments of ./dev, kept in .envs/ or else in $MILLRACE_ENVS.

environments=${MILLRACE_ENVS:-$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.envs}
build_environment_file=$(dirname "${BASH_SOURCE[0]}")/../environment.yml

fail() {
  echo "dev: $1" >&2
  exit 1
}

create_environment() {
  local prefix=$1 file=$2 tool
  # Each tool's shell integration names its executable, which may not be on the PATH.
  tool=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1) || true
  [[ -n $tool ]] || fail "this needs micromamba, mamba or conda, and none is on the PATH.
To get micromamba, which needs no root, follow
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
then open a new shell and run this command again."
  echo "dev: creating $prefix, once" >&2
  rm -rf "$prefix"
  if [[ $(basename "$tool") == micromamba ]]; then
    "$tool" create --yes --quiet --prefix "$prefix" --file "$file" >&2
  else
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$file" >&2
  fi
  cp "$file" "$prefix/created-from.yml"
}

# use_environment NAME FILE: puts it on the PATH, after creating it if it is missing or FILE has changed.
use_environment() {
  local prefix=$environments/$1
  cmp -s "$2" "$prefix/created-from.yml" || create_environment "$prefix" "$2"
  export PATH=$prefix/bin:$PATH
}

use_build_environment() {
  use_environment build "$build_environment_file"
  # Flags from another activated environment would mix its libraries with ours.
  unset CXXFLAGS CPPFLAGS LDFLAGS
  export CXX=$environments/build/bin/g++ CMAKE_CXX_COMPILER_LAUNCHER=ccache
  # Lets ccache serve sources that use a precompiled header.
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  export CMAKE_PREFIX_PATH=$environments/build${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
}

use_runners_environment() {
  use_environment runners "$(dirname "${BASH_SOURCE[0]}")/runners/environment.yml"
  export JAVA_HOME=$environments/runners/lib/jvm
  # conda-forge's JDK knows nothing of the certificates that the system trusts, such as a proxy's.
  local trusted=/etc/ssl/certs/java/cacerts
  [[ ! -f $trusted ]] || export MAVEN_OPTS="-Djavax.net.ssl.trustStore=$trusted ${MAVEN_OPTS:-}"
}

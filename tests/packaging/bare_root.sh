#!/usr/bin/env bash
# Runs a program in a root folder that has only what the caller put there, and Debian's C library. It has no shell, no
# certificates and no time zones, and the program gets only the variables that are named.
# Usage: bare_root.sh ROOT [NAME=VALUE...] PROGRAM [ARGS]
set -euo pipefail
root=$1
shift
variables=()
while [[ $1 == *=* ]]; do
  variables+=("$1")
  shift
done

if [[ ! -d $root/proc ]]; then
  mkdir -p "$root"/{proc,dev,tmp}
  dpkg --listfiles libc6 | grep -E '/(ld-linux[^/]*|lib[^/]*)\.so\.[0-9]+$' | grep -v gconv |
    xargs cp --dereference --parents --target-directory="$root"
fi

# shellcheck disable=SC2016 # The inner shell expands them.
exec unshare --map-root-user --mount \
  sh -c 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && exec "$@"' "$root" \
  env -i "${variables[@]}" /usr/sbin/chroot "$root" "$@"

#!/bin/bash
# Owns one lab from start to end. Usage: site.sh DIRECTORY [MACHINE-WIDE-LOCK]
#
# Every process of the lab lives in the PID namespace made here, and every link and mount in a namespace
# that only those processes hold. Its PID 1 exits when standard input closes, however the runner ended;
# the kernel then removes all of that, and this script the rest: cgroups and the directory.
set -u

if [ "$1" = --init ]; then
  read -r outer_pid _ </proc/self/stat
  mount -t proc proc /proc || exit
  echo "$outer_pid"
  read -r order
  [ "$order" != keep ] || sleep infinity
  exit 0
fi

remove() {
  local cgroup
  [ ! -f "$1/cgroups" ] || while read -r cgroup; do
    # A cgroup stays busy for a moment after its last process has gone.
    for _ in {1..100}; do
      [ -d "$cgroup" ] || break
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
    done
  done <"$1/cgroups"
  [ ! -f "$1/controllers" ] || cat "$1/controllers" 2>/dev/null >/sys/fs/cgroup/cgroup.subtree_control
  rm -rf --one-file-system "$1"
}

directory=$1
trap '' PIPE
if [ $# -gt 1 ]; then
  exec 8>>"$2"
  if ! flock -n 8; then
    echo 'Waiting for another test cluster to end (a kept one: npm run demo -- --down)' >&3
    # Standard input becomes readable only when the runner has gone.
    until flock -w 1 8; do ! read -rt 0 || exit; done
  fi
  echo "$directory" >"$2"
fi
exec 3>&-

mkdir -m 700 "$directory" && exec 9<"$directory" && flock 9 && touch "$directory/owned" || exit
trap 'remove "$directory"' EXIT

# What is owned but not locked was left by a run that lost this script too.
for other in "${directory%-*}"-*; do
  [ -O "$other" ] && [ ! -L "$other" ] && [ -f "$other/owned" ] || continue
  { flock -n 7 && remove "$other"; } 2>/dev/null 7<"$other"
done

unshare --net --mount --uts --ipc --pid --kill-child bash "$0" --init

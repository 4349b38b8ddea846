#!/bin/bash
# PID 1 of a machine nested in a lab. Usage: machine.sh DIRECTORY [node]
# A node has files and cgroups of its own.
set -eu
directory=$1

# Inside a cgroup namespace each kubelet sees its own root, so two /kubepods trees don't collide.
mount_cgroups() {
  local version controllers controller
  version=$(stat -fc %T /sys/fs/cgroup)
  # The kubelet would find mounts that were only covered. This mount namespace is private.
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  if [ "$version" = cgroup2fs ]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controllers in $(cut -d: -f2 /proc/self/cgroup | grep -v name=); do
    mkdir "/sys/fs/cgroup/$controllers"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers"
    for controller in ${controllers//,/ }; do
      [ -e "/sys/fs/cgroup/$controller" ] || ln -s "$controllers" "/sys/fs/cgroup/$controller"
    done
  done
}

# The standard paths, private to the node: stock hostPath manifests work and the real machine stays clean.
mount_files() {
  local path
  mount -t tmpfs tmpfs /run
  mkdir /run/netns
  # Overlays, since the checkout or the tools may be below one of these.
  for path in /etc /opt /var/lib; do
    mkdir -p "/run/overlay$path/"{upper,work}
    mount -t overlay overlay -o "lowerdir=$path,upperdir=/run/overlay$path/upper,workdir=/run/overlay$path/work" "$path"
  done
  for path in /etc/{cni,containerd} /opt/{cni,containerd} /var/lib/{cni,containerd,kubelet} /var/log; do
    mkdir -p "$directory/disk$path" "$path"
    mount --bind "$directory/disk$path" "$path"
  done
  # For mountPropagation. The real machine's mounts are not peers of these.
  mount --make-rshared /
}

# The kubelet writes these machine-wide sysctls unless they already hold its values, so show it files.
mask_sysctls() {
  local setting file
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=/run/sysctl.$(basename "${setting%=*}")
    echo "${setting#*=}" >"$file"
    [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

read -r outer_pid _ </proc/self/stat
mount -t proc proc /proc
basename "$directory" | tr -d '\n' >/proc/sys/kernel/hostname
for scope in all default; do echo 0 >"/proc/sys/net/ipv6/conf/$scope/accept_dad"; done
ip link set lo up
if [ $# -gt 1 ]; then
  mount_cgroups
  mount_files
  mask_sysctls
fi
echo "$outer_pid"
# While the shell waits, it also reaps orphans.
sleep infinity
exit 0

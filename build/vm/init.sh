#!/busybox sh
# The virtual machine's first process. Its root is the real machine's, read-only, under an overlay in memory.
set -e
/busybox mkdir -p /bin /proc /lower /memory /new
/busybox mount -t proc proc /proc
/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done

share=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$share,ro,cache=loose" root /lower
mount -t tmpfs -o mode=755 memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/lower,upperdir=/memory/upper,workdir=/memory/work overlay /new

mount --move /proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
# Not /tmp, where the checkout may be. An overlay can't be another's upper layer, as /var/tmp becomes.
for path in /dev/shm /run /var/tmp; do mount -t tmpfs tmpfs "/new$path"; done
mkdir /new/run/vm
mount -t 9p -o "$share" exchange /new/run/vm
cp /busybox /new/run/busybox
ip link set lo up
exec switch_root /new /bin/bash /run/vm/main.sh

/** Everything that the tests and the demo need besides Node and the npm packages. */

/** Each entry names a package and what it must provide. */
export interface Requirements {
  /** Debian packages to install, unless the program (on PATH) or the file (absolute) is there already. */
  installed?: Readonly<Record<string, string>>;
  /**
   * Debian packages to unpack into the cache, with their programs: installing one of these would start
   * a service or displace another package. The libraries that they need belong under `installed`.
   */
  unpacked?: Readonly<Record<string, readonly string[]>>;
  /** A Debian package that depends on a kernel, which is unpacked into the cache. */
  kernel?: string;
  /** conda-forge packages, with their programs. Without conda the tests that need them are skipped. */
  conda?: Readonly<Record<string, readonly string[]>>;
}

export const CNI_PLUGINS = '/usr/lib/cni';

export const KUBERNETES_VERSION = '1.34.3';
export const KUBERNETES_PROGRAMS = [
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kube-proxy',
  'kubelet',
  'kubectl',
];

/** curl also fetches Node's own release, where the running one can't be embedded. */
const BUILD = {
  gcc: 'cc',
  'libc6-dev': '/usr/include/stdio.h',
  'ca-certificates': '/etc/ssl/certs/ca-certificates.crt',
  curl: 'curl',
};

export const HELM = { 'kubernetes-helm=4.2.0': ['helm'] };
export const TRAEFIK = { 'traefik=3.7.1': ['traefik'] };

/** A Node that is a launcher for libnode.so. It gets no link, which would put it on the tests' PATH. */
export const LAUNCHER_NODE = 'nodejs=24.16.0';

/** For `npm run image`. */
export const IMAGE = {
  installed: {
    ...BUILD,
    buildah: 'buildah',
    mmdebstrap: 'mmdebstrap',
    'debian-archive-keyring': '/usr/share/keyrings/debian-archive-keyring.gpg',
  },
} satisfies Requirements;

const IS_ARM = process.arch === 'arm64';
export const KERNEL_PACKAGE = `linux-image-${IS_ARM ? 'arm64' : 'amd64'}`;

/** For `npm run test:vm`. */
export const VM: Requirements = {
  installed: {
    ...(IS_ARM ? { 'qemu-system-arm': 'qemu-system-aarch64' } : { 'qemu-system-x86': 'qemu-system-x86_64' }),
    kmod: 'depmod',
    cpio: 'cpio',
  },
  kernel: KERNEL_PACKAGE,
};

/** For the build and the test cluster. Kubernetes itself comes with every set-up. */
export const CLUSTER: Requirements = {
  installed: {
    ...BUILD,
    openssl: 'openssl',
    iproute2: 'ip',
    iptables: 'iptables',
    nftables: 'nft',
    conntrack: 'conntrack',
    runc: 'runc',
    'containernetworking-plugins': `${CNI_PLUGINS}/macvlan`,
  },
  unpacked: {
    containerd: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
    'etcd-server': ['etcd'],
    'busybox-static': ['busybox'],
  },
};

/** What the tests need on top of that. */
export const TESTS: Requirements = {
  installed: {
    git: 'git',
    zsh: 'zsh',
    fish: 'fish',
    tmux: 'tmux',
    // The libraries of keepalived, BIRD and FRR.
    ...Object.fromEntries(
      [
        'libnl-genl-3-200',
        'libsnmp40',
        'libglib2.0-0',
        'libssh-gcrypt-4',
        'libyang2',
        'libc-ares2',
        'libjson-c5',
      ].map((name) => [name, `/usr/share/doc/${name}`]),
    ),
  },
  unpacked: {
    keepalived: ['keepalived'],
    bird2: ['bird', 'birdc'],
    frr: ['vtysh'],
    promtool: ['promtool'],
  },
  conda: {
    'actionlint=1.7.12': ['actionlint'],
    'shellcheck=0.11.0': ['shellcheck'],
    [LAUNCHER_NODE]: [],
    ...HELM,
    'coredns=1.8.4': ['coredns'],
    ...TRAEFIK,
    'cni=1.0.1': ['cnitool'],
    // Debian builds it without Kubernetes' service discovery.
    'prometheus=2.34.0': ['prometheus'],
  },
};

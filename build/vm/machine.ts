/** Runs one command in a virtual machine that has no network card, and can write to none of this machine's files. */
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { handOver } from '../task';
import { type Kernel, writeInitramfs } from './kernel';

export interface Machine {
  readonly architecture: keyof typeof QEMU;
  readonly kernel: Kernel;
  readonly busybox: string;
  /** The directory that it sees as `/`. The kernel's must be at the same path below it. */
  readonly root: string;
  readonly processors: number;
  readonly memoryGiB: number;
}

export interface Command {
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  readonly timeoutMinutes: number;
}

/** Processors without the features that are slow to emulate, such as `rep movsb` and pointer authentication. */
const QEMU = {
  x64: { argv: ['qemu-system-x86_64', '-machine', 'q35', '-cpu', 'Westmere'], console: 'ttyS0' },
  arm64: { argv: ['qemu-system-aarch64', '-machine', 'virt', '-cpu', 'neoverse-n1'], console: 'ttyAMA0' },
};
const FOR_SPEED = 'mitigations=off init_on_alloc=0 tsc=reliable transparent_hugepage=never';

/** Takes the command's exit code. After a failure the kernel's log and the test cluster's are kept. */
export async function runInMachine(machine: Machine, command: Command): Promise<void> {
  const scratch = fs.mkdtempSync(join(tmpdir(), 'byway-vm-'));
  const exchange = join(scratch, 'logs');
  fs.mkdirSync(exchange);
  fs.writeFileSync(join(exchange, 'main.sh'), mainScript(machine.kernel, command));
  const initramfs = writeInitramfs(machine.kernel, machine.busybox, scratch);
  const limit = ['timeout', '--foreground', '--verbose', `${command.timeoutMinutes}m`];
  await handOver([...limit, ...qemuCommand(machine, initramfs, exchange)]);

  const status = join(exchange, 'status');
  const hasEnded = fs.existsSync(status);
  if (!hasEnded) console.error('The virtual machine stopped before its command had ended.');
  process.exitCode = hasEnded ? Number(fs.readFileSync(status, 'utf8')) : 1;
  if (process.exitCode === 0 || !hasEnded) fs.rmSync(scratch, { recursive: true });
  else console.error(`The virtual machine's logs are in ${exchange}`);
}

function qemuCommand(machine: Machine, initramfs: string, exchange: string): string[] {
  const { argv, console } = QEMU[machine.architecture];
  const share = (tag: string, path: string, options: string): string[] => [
    '-virtfs',
    `local,mount_tag=${tag},path=${path.replaceAll(',', ',,')},${options}`,
  ];
  return [
    ...argv,
    ...['-accel', 'tcg', '-smp', `${machine.processors}`],
    ...['-m', `${machine.memoryGiB}G`, '-nodefaults', '-nic', 'none', '-display', 'none', '-no-reboot'],
    ...['-serial', 'stdio', '-kernel', machine.kernel.image, '-initrd', initramfs],
    ...['-append', `console=${console} loglevel=1 panic=-1 ${FOR_SPEED}`],
    ...share('root', machine.root, 'security_model=none,readonly=on,multidevs=remap'),
    // So that no owner or mode that the guest sets becomes a real file's.
    ...share('exchange', exchange, 'security_model=mapped-file'),
  ];
}

function mainScript({ directory, release }: Kernel, { argv, cwd, env }: Command): string {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return `export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mkdir -p /lib/modules/${release} /boot
mount --bind ${quoted(join(directory, 'lib/modules', release))} /lib/modules/${release}
cp ${quoted(join(directory, `boot/config-${release}`))} /boot
modprobe br_netfilter
touch /run/booted
echo "Linux $(uname -rm) has booted"
cd ${quoted(cwd)} && env ${[...variables, ...argv].map(quoted).join(' ')} </dev/null 2>&1 | cat
status=\${PIPESTATUS[0]}
dmesg >/run/vm/kernel.log
find /tmp -maxdepth 1 -name 'byway-*logs*' -newer /run/booted -exec cp -r {} /run/vm \\;
echo "$status" >/run/vm/status
exec /run/busybox reboot -f
`;
}

function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

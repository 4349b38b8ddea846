import type { Portal } from '../../model/api/portals';

const MAX_NAMED = 3;
const MAX_LISTED_PORTS = 8;

/** `1 pod`, `2 pods`. */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** `a`, `a and b`, `a, b, c and 7 more`. */
export function some(names: readonly string[]): string {
  const shown =
    names.length > MAX_NAMED + 1 ? [...names.slice(0, MAX_NAMED), `${names.length - MAX_NAMED} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(', ')} and ${shown.at(-1) ?? ''}` : shown.join('');
}

/** For a table's cell: `80/TCP,443/TCP`, or a long list's start and `+12`. */
export function shortList(items: readonly string[], wide: boolean, limit = MAX_LISTED_PORTS): string {
  const rest = wide ? 0 : items.length - limit;
  return (rest > 0 ? [...items.slice(0, limit), `+${rest}`] : items).join();
}

/** As short as kubectl's ages: `45s`, `7m`, `5h`, `12d`. */
export function age(seconds: number): string {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))}s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** `192.0.2.1:80`, `[2001:db8::1]:80`. */
export function socketAddress(address: string, port: number): string {
  return `${address.includes(':') ? `[${address}]` : address}:${port}`;
}

/** `80/TCP`, `443/TCP`, and for a long list or one that the annotation had no room for, `+2980`. */
export function listPorts(
  { ports, omittedPorts = 0 }: Pick<Portal, 'ports' | 'omittedPorts'>,
  wide: boolean,
): string[] {
  const shown = wide ? ports : ports.slice(0, MAX_LISTED_PORTS);
  const rest = ports.length - shown.length + omittedPorts;
  return [...shown.map(({ port, protocol }) => `${port}/${protocol}`), ...(rest > 0 ? [`+${rest}`] : [])];
}

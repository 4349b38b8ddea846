import type { Host } from '../../model/host';
import { parseAddress, parsePrefix, prefixContains } from '../../model/net/address';

const DEFAULT_PORTS: Readonly<Record<string, number>> = {
  'http:': 80,
  'https:': 443,
  'socks5:': 1080,
  'socks5h:': 1080,
};
const LOOPBACK = ['127.0.0.0/8', '::1'];

export interface ProxyServer {
  /** May hold a password, so it is never shown. */
  readonly url: URL;
  /** For messages: where the proxy is, and which setting named it. */
  readonly description: string;
}

/** Chooses as kubectl does: the kubeconfig's `proxy-url` whatever the server, else by the environment. */
export function chooseProxy(
  server: URL,
  proxyUrl: string | undefined,
  env: Host['env'],
): ProxyServer | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the kubeconfig's proxy-url");
  const setting = (name: string): string | undefined =>
    [name, name.toLowerCase()].find((each) => env[each]?.trim());
  const variable = setting(server.protocol === 'http:' ? 'HTTP_PROXY' : 'HTTPS_PROXY');
  if (variable === undefined || server.hostname === 'localhost') return undefined;
  const exceptions = (env[setting('NO_PROXY') ?? ''] ?? '').toLowerCase().split(',');
  if ([...LOOPBACK, ...exceptions].some((entry) => covers(entry.trim(), server))) return undefined;
  const value = (env[variable] ?? '').trim();
  return parseProxy(value.includes('://') ? value : `http://${value}`, variable);
}

/** As a socket takes them: an IPv6 address has no brackets, and the scheme supplies a missing port. */
export function hostAndPortOf({ hostname, port, protocol }: URL): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || DEFAULT_PORTS[protocol]) };
}

/** kubectl passes over a value that it can't read, and connects directly. That may be what a proxy was to prevent. */
function parseProxy(text: string, source: string): ProxyServer {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url?.hostname || !(url.protocol in DEFAULT_PORTS))
    throw new Error(`${source} is no http, https or socks5 URL, such as http://proxy.example:3128`);
  return { url, description: `${url.protocol}//${url.host}, from ${source}` };
}

/** Whether one entry of NO_PROXY is for this server. No name is resolved. */
function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const { host, port } = hostAndPortOf(server);
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:/]+)):(\d*)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== String(port)) return false;
  const pattern = bracketed ?? plain ?? entry;

  const address = parseAddress(host);
  if (address !== undefined) {
    const prefix = parsePrefix(pattern);
    return prefix !== undefined && prefixContains(prefix, address);
  }
  const domain = pattern.replace(/^\*\./, '.');
  if (domain.startsWith('.')) return host.endsWith(domain);
  return domain !== '' && (host === domain || host.endsWith(`.${domain}`));
}

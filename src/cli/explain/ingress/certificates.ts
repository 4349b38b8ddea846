import { createPrivateKey, X509Certificate } from 'node:crypto';
import { secretNotFound } from '../../../diagnosis/ingress/backends';
import type { Secret } from '../../../kube/objects';
import { quote, type Problem } from '../../../model/problem';
import { error } from '../../check';
import { some } from '../../output/words';

/** What a client would have against the Secret's certificate for these hosts. Who signed it is the client's affair. */
export function certificateProblems(
  name: string,
  secret: Secret | undefined,
  hosts: readonly string[],
  nowMs: number,
): Problem[] {
  if (!secret) return [secretNotFound(name)];
  const invalid = (what: string): Problem[] => [
    error(
      'InvalidCertificate',
      `The Secret ${quote(name)} ${what}`,
      'Replace its tls.crt and tls.key. The proxies need no restart',
    ),
  ];
  const certificate = readCertificate(secret);
  if (!certificate) return invalid('has no certificate with its key, in PEM');
  const { validFrom, validTo } = certificate;
  const [fromMs, toMs] = [Date.parse(validFrom), Date.parse(validTo)];
  if (Number.isNaN(fromMs + toMs)) return invalid("has a certificate whose dates can't be read");
  if (toMs < nowMs) return invalid(`has a certificate that expired on ${validTo}`);
  if (fromMs > nowMs) return invalid(`has a certificate that isn't valid before ${validFrom}`);
  const uncovered = hosts.filter((host) => certificate.checkHost(host.replace('*', 'any')) === undefined);
  return uncovered.length > 0 ? invalid(`has a certificate that isn't for ${some(uncovered)}`) : [];
}

function readCertificate({ data = {} }: Secret): X509Certificate | undefined {
  const decoded = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString();
  try {
    const certificate = new X509Certificate(decoded('tls.crt'));
    return certificate.checkPrivateKey(createPrivateKey(decoded('tls.key'))) ? certificate : undefined;
  } catch {
    return undefined;
  }
}

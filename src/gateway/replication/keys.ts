import {
  createHash,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  type KeyObject,
} from 'node:crypto';
import { join } from 'node:path';
import { readIfThere, replaceFile } from '../files';

/** With a pre-shared key alone, so that no certificate can stand in for it. */
export const TLS_OPTIONS = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', maxVersion: 'TLSv1.2' } as const;

/** A gateway's key pair. The private half never leaves its pod, and the balancer's status lists the public one. */
export class MemberKey {
  readonly publicKey: string;

  private constructor(private readonly privateKey: KeyObject) {
    this.publicKey = privateKey.export({ format: 'jwk' }).x ?? '';
  }

  /** A container that starts again has the same, and so needs no API server to be believed. */
  static open(directory: string): MemberKey {
    const file = join(directory, 'key.pem');
    if (readIfThere(file) === '') {
      const { privateKey } = generateKeyPairSync('x25519');
      replaceFile(file, privateKey.export({ type: 'pkcs8', format: 'pem' }).toString());
    }
    return new MemberKey(createPrivateKey(readIfThere(file)));
  }

  /** Only this member and that one can work it out. */
  secretWith(x: string): Buffer {
    const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'X25519', x } });
    return createHash('sha256')
      .update(diffieHellman({ privateKey: this.privateKey, publicKey }))
      .digest();
  }
}

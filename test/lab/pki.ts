import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './command';

export interface KeyPair {
  cert: string;
  key: string;
}

const NEW_CERTIFICATE = 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30';

/** A lab's certificates and kubeconfigs, as files in one directory. */
export class Pki {
  readonly authority: KeyPair;
  readonly tokenKey: string;

  constructor(readonly directory: string) {
    this.authority = this.files('ca');
    this.tokenKey = join(directory, 'tokens.key');
  }

  files(name: string): KeyPair {
    return { cert: join(this.directory, `${name}.crt`), key: join(this.directory, `${name}.key`) };
  }

  async create(): Promise<void> {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(this.tokenKey, privateKey.export({ type: 'sec1', format: 'pem' }));
    await this.#request('ca', '/CN=byway-lab', []);
  }

  /** `altNames` as OpenSSL writes them: `IP:10.0.0.1`, `DNS:name`. */
  issue(name: string, subject: string, altNames: readonly string[] = []): Promise<KeyPair> {
    const signer = ['-CA', this.authority.cert, '-CAkey', this.authority.key];
    const names = altNames.length > 0 ? ['-addext', `subjectAltName=${altNames.join(',')}`] : [];
    return this.#request(name, subject, [...signer, '-addext', 'basicConstraints=CA:FALSE', ...names]);
  }

  /** Writes a kubeconfig that refers to no other file, and returns its path. */
  writeKubeconfig(name: string, server: string, credentials: KeyPair | { token: string }): string {
    const data = (file: string): string => readFileSync(file, 'base64');
    const user =
      'token' in credentials
        ? credentials
        : { 'client-certificate-data': data(credentials.cert), 'client-key-data': data(credentials.key) };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'lab',
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: name } }],
      clusters: [
        { name: 'lab', cluster: { server, 'certificate-authority-data': data(this.authority.cert) } },
      ],
      users: [{ name, user }],
    };
    writeFileSync(this.kubeconfig(name), JSON.stringify(config));
    return this.kubeconfig(name);
  }

  kubeconfig(name: string): string {
    return join(this.directory, `${name}.kubeconfig`);
  }

  async #request(name: string, subject: string, options: readonly string[]): Promise<KeyPair> {
    const pair = this.files(name);
    await run([
      ...NEW_CERTIFICATE.split(' '),
      '-subj',
      subject,
      '-keyout',
      pair.key,
      '-out',
      pair.cert,
      ...options,
    ]);
    return pair;
  }
}

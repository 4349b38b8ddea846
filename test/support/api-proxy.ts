import { join } from 'node:path';
import { API_URL } from '../lab/addresses';
import { Daemon } from '../lab/daemon';
import { expose } from '../lab/expose';

const PORT = 8001;

/** A proxy before a control plane's API server, with an administrator's rights. */
export async function startApiProxy(api) {
  const { cert, key } = api.pki.files('admin');
  const script = join(__dirname, 'api-proxy-server.js');
  const daemon = new Daemon(api.site, 'api-proxy');
  await daemon.start([process.execPath, script, `${PORT}`, API_URL, api.pki.authority.cert, cert, key]);
  const url = `http://127.0.0.1:${await expose(api.site, '127.0.0.1', PORT)}`;
  const setFault = (fault) => fetch(`${url}/fault`, { method: 'PUT', body: JSON.stringify(fault) });
  await daemon.waitUntil(() => setFault({}));
  return {
    /** For a process inside the lab. */
    inside: api.pki.writeKubeconfig('proxy-inside', `http://127.0.0.1:${PORT}`, { token: 'none' }),
    kubeconfig: api.pki.writeKubeconfig('proxy', url, { token: 'none' }),
    /** Answers each request whose "METHOD path" matches, and cuts those that are open. Without a status it never answers. */
    answer: (on: RegExp, status?: number, body = '') => setFault({ on: on.source, status, body }),
    mend: () => setFault({}),
    /** How many requests the present fault has met. */
    hits: async () => Number(await (await fetch(`${url}/fault`)).text()),
  };
}

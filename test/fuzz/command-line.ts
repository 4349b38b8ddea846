/** What people give the command line. Nothing here connects. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import {
  parseAddressTarget,
  parseIngressTarget,
  parseNodeName,
  parsePodPort,
  parseTarget,
} from '../../src/cli/cluster/names';
import { portsOfPod } from '../../src/cli/explain/policy/ports';
import { chooseProxy, hostAndPortOf } from '../../src/kube/transport/choose-proxy';
import { formatAddress } from '../../src/model/net/address';
import { ofSchema, ofText, unlessRefused } from './target';
import { ADDRESS, assertInteger, DNS_LABEL, SUBDOMAIN } from './values';

const SERVER = new URL('https://api.example:6443');

export const COMMAND_LINE_TARGETS = {
  'explain-words': ofText(
    [
      ...['svc/shop/web:80', 'pod web-0:53/udp', 'ingress shop/a.b', 'node/n1', '53/udp'],
      ...['ip [fd00::5%net1]:80', '010.1.0.5/24', 'podaddress/fd00--5.blue'],
    ],
    (text) => {
      const words = text.split(' ').slice(0, 3);
      // These go into the path of a request.
      for (const named of [unlessRefused(() => parseTarget(...words), Error), parseIngressTarget(...words)]) {
        assert.match(named?.namespace ?? 'a', DNS_LABEL);
        assert.match(named?.name ?? 'a', SUBDOMAIN);
      }
      assert.match(unlessRefused(() => parseNodeName(text), Error) ?? 'a', SUBDOMAIN);
      const asked = unlessRefused(() => parsePodPort(text), Error);
      for (const { port } of portsOfPod(undefined, asked)) assertInteger(port, 1, 65_535);
      const { address } = unlessRefused(() => parseAddressTarget(...words), Error) ?? {};
      if (address === undefined) return;
      assert.match(address, ADDRESS);
      assert.equal(parseAddressTarget(formatAddress(address))?.address, address);
    },
  ),

  'proxy-settings': ofSchema(
    z.object({ HTTPS_PROXY: z.string(), NO_PROXY: z.string() }),
    ['socks5://user:secret@[fd00::1]', 'proxy.example:3128'].map((HTTPS_PROXY) => ({
      HTTPS_PROXY,
      NO_PROXY: '*.other.example, api.example:443,10.0.0.0/8,[fd00::2]:6443',
    })),
    (env) => {
      const proxy = unlessRefused(() => chooseProxy(SERVER, undefined, env) ?? 'direct', Error);
      if (proxy === 'direct') assert(env.HTTPS_PROXY.trim() === '' || /\*|example/i.test(env.NO_PROXY));
      if (typeof proxy !== 'object') return;
      assertInteger(hostAndPortOf(proxy.url).port, 0, 65_535);
      assert.match(proxy.description, /^(https?|socks5h?):\/\/[^@\s\p{Cc}]+, from HTTPS_PROXY$/u);
    },
  ),
};

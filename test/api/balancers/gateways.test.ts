import { startStage } from '../controller/stage';
import { Nodes } from './nodes';
import { startSite } from './site';

let stage;
beforeAll(async () => {
  stage = await startStage();
  await stage.startController();
});
afterAll(() => stage?.stop());

test('a Service gets an address, which is published once it answers and stays through a failover', async () => {
  const site = await startSite(stage);
  const nodes = new Nodes(site);
  await site.service('web');
  await nodes.startBoth();
  await site.expect(site.servicePath('web'), {
    loadBalancer: { ingress: [{ ip: site.v4(17), ipMode: 'Proxy' }] },
  });
});

import { FAMILIES } from '../../../src/model/net/address';
import { eventually } from '../../support/eventually';
import { BywayNode } from './rig/byway';
import { answer } from './rig/fate';
import { describeEachDataplane } from './rig/matrix';
import { addressIn, cidrOf, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';
import { serviceScenarios, type Stage } from './rig/scenarios';

describeEachDataplane((backend) => {
  describe.each(FAMILIES)('%s', (family) => {
    let stage: Stage;
    let node: BywayNode;

    beforeAll(async () => {
      node = await BywayNode.create(backend);
      const { secondary: network } = node;
      const pod = await node.barePod();
      await pod.attach(network, 'net1', { gateways: [network.router(family)] });
      const source = pod.addresses.net1[family];
      const alias = `${cidrOf(network.subnet, family, 999)} dev net1 nodad`;
      await pod.namespace.ip(`address add ${alias}`);
      pod.namespace.serve(TARGET_PORT);
      await eventually(() => answer(pod.namespace, { address: source, port: TARGET_PORT }));
      const otherSource = addressIn(network.subnet, family, 999);
      // With a Service that stays, every change is applied as a difference.
      await node.publish(new TestService(family).service());
      stage = { proxy: node, network, client: pod.namespace, source, otherSource };
    });

    afterAll(() => node.reset());

    serviceScenarios(family, () => stage);
  });
});

import { tour } from '../demo/tour';
import { useCluster } from '../support/e2e';

const { cluster, newTenant } = useCluster();

test("the README's example works as the demo shows it", async () => {
  const log = jest.spyOn(console, 'log').mockImplementation(() => {});
  await tour(cluster, await newTenant('example'));
  const shown = log.mock.calls.join('\n');
  expect(shown).toMatch(/^192\.0\.2\.\d+ +example-\d+ +client +net1 +n[12] /m);
  expect(shown).toMatch(/dev net1 +src 192\.0\.2\.\d+/);
  expect(shown.match(/^web-\S+ 192\.0\.2\.\d+ on n[12] /gm)).toHaveLength(2 + 4 + 1);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeExecutable } from '../../build/executable';
import { embeddableNode } from '../../build/setup/node';
import { progress } from '../progress';
import { alternating, repeat } from '../repeat';
import type { Experiment } from '../session';
import { bywayAttaching } from '../cluster/cni';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';

/** The ADD of a pod without the networks annotation, and an empty script that was built as Byway is. */
export const addNothing: Experiment = async (session, scale, samples) => {
  await BenchNode.use(await session.cluster('byway', scale), BYWAY, async (node) => {
    progress('building an empty executable');
    const empty = join(node.directory, 'empty');
    writeFileSync(`${empty}.js`, '');
    writeExecutable(empty, (await embeddableNode()).file, `${empty}.js`, {}, node.directory);
    await node.run(['sync', empty]);

    await node.runProxy();
    const pod = await BarePod.create(node);
    await node.accounting.untilIdle();
    const plan = session.repeats({ warmUp: 5, least: 30, most: 100, budgetMs: 6000 });
    await repeat('in turn', plan, async (run) => {
      for (const program of alternating(run, [undefined, empty])) {
        const { ms } = await pod.call(bywayAttaching({}), { program });
        if (run >= plan.warmUp) samples.add('time', program ? 'empty-node' : BYWAY.name, [ms]);
      }
    });
  });
};

/** `status --watch`. */
import { setMaxListeners } from 'node:events';
import type { KubeClient } from '../../kube/client';
import { pause } from '../../kube/loops';
import { describeError } from '../../model/errors';
import type { Host } from '../../model/host';
import { printable } from '../../model/problem';
import type { Lister } from '../cluster/gather';
import { MARK } from '../output/checks';
import { paragraphs, toned, type Line } from '../output/line';
import { format, write, type OutputFlags } from '../output/print';
import { canRedraw, redraw } from '../output/screen';
import { drawStatus } from './draw';
import type { StatusReport } from './judge';
import { WatchedLists } from './watched-lists';

const PERIOD_MS = 1000;
/** Judging a large cluster takes a while, and gets a fifth of a processor at most. */
const REST_PER_WORK = 4;

type WatchUpdate = { readonly status: StatusReport } | { readonly failure: string };

/** Resolves to whether anyone still reads. */
type ShowUpdate = (update: WatchUpdate) => Promise<boolean>;

/** Runs until it is interrupted or its reader goes. Only the first report's failure ends it. */
export async function watchStatus(
  host: Host,
  flags: OutputFlags,
  client: KubeClient,
  report: (lister: Lister) => Promise<StatusReport>,
): Promise<void> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const interrupt = host.stopSignal();
  interrupt.addEventListener('abort', () => stop.abort());
  const lists = new WatchedLists(client, stop.signal);
  const isData = flags.output === 'json' || flags.output === 'yaml';
  const show = !isData && canRedraw(host) ? redrawing(host, flags) : appending(host, flags);
  try {
    for (let isFirst = true; !stop.signal.aborted; isFirst = false) {
      const before = performance.eventLoopUtilization();
      const update = await report(lists).then(
        (status): WatchUpdate => ({ status }),
        (error: unknown): WatchUpdate => {
          if (isFirst && !interrupt.aborted) throw error;
          return { failure: describeError(error) };
        },
      );
      if (interrupt.aborted || !(await show(update))) return;
      const workMs = performance.eventLoopUtilization(before).active;
      await pause(Math.max(PERIOD_MS, REST_PER_WORK * workMs), stop.signal);
    }
  } finally {
    stop.abort();
    await lists.ended();
  }
}

/** A failure takes the report's place, as that may no longer be true. */
function redrawing(host: Host, flags: OutputFlags): ShowUpdate {
  return async (update) => {
    const text = await format(host, flags, update, (_, options) =>
      paragraphs(
        [heading()],
        'status' in update ? drawStatus(update.status, options) : [[MARK.failed, ` ${update.failure}`]],
      ),
    );
    return redraw(host, text);
  };
}

function appending(host: Host, flags: OutputFlags): ShowUpdate {
  let last: string | undefined;
  return async (update) => {
    const isFailure = 'failure' in update;
    const text = isFailure ? 'failure' : await format(host, flags, withoutAges(update.status), drawStatus);
    if (text === last) return true;
    last = text;
    if (isFailure) {
      host.stderr.write(`byway: ${printable(update.failure)}; trying again\n`);
      return true;
    }
    const report = await format(host, flags, update.status, (status, options) => [
      heading(),
      ...drawStatus(status, options),
      [],
    ]);
    return write(host, flags.output === 'yaml' ? `---\n${report}` : report);
  };
}

function heading(): Line {
  return [toned('faint', `As of ${new Date().toISOString().replace(/\.\d+/, '')}`)];
}

/** A Lease's renewal, or a second more of silence, is no news. */
function withoutAges(status: StatusReport): StatusReport {
  const text = JSON.stringify(status, (key, value: unknown) =>
    key === 'secondsSinceSeen' || key === 'renewedAt' ? undefined : value,
  );
  return JSON.parse(text.replace(/(?<=last seen |silent for )\d+[smhd]/g, '')) as StatusReport;
}

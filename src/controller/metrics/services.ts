import { keyOf } from '../../kube/objects';
import { slicesInUse } from '../../model/service/slices-in-use';
import type { ServedIntent } from '../../model/service/intent';
import type { SliceInfo } from '../../diagnosis/objects/slice';
import type { ControllerCaches } from '../caches/caches';
import type { LeaderGauges } from './leader-gauges';

/** Anyone who reaches the port can read the metrics, so they name tenants' Services only with `namesServices`. */
export function addServiceGauges(
  gauges: LeaderGauges,
  caches: ControllerCaches,
  namesServices: boolean,
): void {
  const served = (): { namespace: string; name: string; intent: ServedIntent; network: string }[] =>
    caches.services
      .values()
      .flatMap(({ namespace, name, intent }) =>
        intent.served ? { namespace, name, intent, network: networkOf(caches, intent) } : [],
      );

  gauges.add('services', 'Services that Byway serves.', ['network'], () =>
    served().map(({ network }) => [{ network }, 1]),
  );
  gauges.add(
    'services_without_backends',
    'Services that have no ready or serving backend.',
    ['network', 'namespace', 'service'],
    () =>
      served().map(({ namespace, name, intent, network }) => {
        if (hasBackend(intent, caches.slicesByService.get(keyOf({ namespace, name }))))
          return [{ network }, 0];
        return [namesServices ? { network, namespace, service: name } : { network }, 1];
      }),
  );
}

/** Empty for an attachment that doesn't exist, so that no tenant's text becomes a label. */
function networkOf({ attachments, networks }: ControllerCaches, { attachment }: ServedIntent): string {
  return attachments.get(attachment) ? networks.keyOf(attachment) : '';
}

function hasBackend({ backends }: ServedIntent, slices: Iterable<SliceInfo>): boolean {
  return slicesInUse({ hasSelector: backends.from !== 'slices' }, [...slices]).some(({ isLive }) => isLive);
}

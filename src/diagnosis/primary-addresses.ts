/** Kubernetes publishes the primary addresses of the pods that `spec.selector` picks, unless a policy hides them. */
import type { Problem } from '../model/problem';
import { Annotation, KUBERNETES_SLICE_MANAGER } from '../model/api/names';
import type { ServiceIntent } from '../model/service/intent';

export const PRIMARY_ADDRESSES_POLICY = 'byway-hide-primary-addresses';

interface SliceSummary {
  readonly manager?: string;
  /** Whether any endpoint is ready or serving. */
  readonly isLive?: boolean;
}

export function showsPrimaryAddresses({ manager, isLive }: SliceSummary): boolean {
  return manager === KUBERNETES_SLICE_MANAGER && isLive === true;
}

/** Goes by the Service's slices, and so needs no right to read admission policies. */
export function primaryAddressProblems(
  { intent, headless }: { readonly intent: ServiceIntent; readonly headless: boolean },
  slices: readonly SliceSummary[],
): Problem[] {
  if (!intent.served || intent.backends.from !== 'spec' || !slices.some(showsPrimaryAddresses)) return [];
  const effect = headless
    ? "this headless Service's DNS answers mix primary and secondary addresses"
    : 'ingress controllers and others that read its EndpointSlices also use the primary network';
  return [
    {
      reason: headless ? 'MixedDNSAnswers' : 'PrimaryAddressesPublished',
      cause: `Kubernetes publishes the primary addresses of the pods that spec.selector picks, and no admission policy hides them, so ${effect}`,
      cure: `Have an administrator install Byway's MutatingAdmissionPolicy ${PRIMARY_ADDRESSES_POLICY}, which needs Kubernetes 1.36, or 1.34 with the feature gate MutatingAdmissionPolicy; or remove spec.selector and write it as the annotation ${Annotation.Selector}`,
    },
  ];
}

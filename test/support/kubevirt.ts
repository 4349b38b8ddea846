/** Stands in for KubeVirt's API. No part of KubeVirt runs: the tests write what its controllers would. */
import { INSTANCE_LABEL } from '../../src/model/api/names';
import { eventually } from './eventually';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export const INSTANCES = { group: 'kubevirt.io', version: 'v1', kind: 'VirtualMachineInstance' };
export const IPAM_CLAIMS = { group: 'k8s.cni.cncf.io', version: 'v1alpha1', kind: 'IPAMClaim' };

const pluralOf = (kind) => `${kind.toLowerCase()}s`;

/** Creates a CRD that takes any fields, and gives a function that deletes it. */
export async function define(api, { group, version, kind }) {
  const name = `${pluralOf(kind)}.${group}`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  // KubeVirt's instances have no status subresource.
  const subresources = kind === INSTANCES.kind ? undefined : { status: {} };
  await api.request('POST', DEFINITIONS, {
    metadata: { name },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: pluralOf(kind) },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  });
  await eventually(() => api.get(`/apis/${group}/${version}/${pluralOf(kind)}`));
  return () => api.request('DELETE', `${DEFINITIONS}/${name}`);
}

export const readyCondition = (ready) => ({
  conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
});

/** A running instance on n1. `launcher` is the metadata that KubeVirt gives its pods. */
export async function createInstance(api, namespace, name, spec, status = {}) {
  const path = `/apis/kubevirt.io/v1/namespaces/${namespace}/virtualmachineinstances`;
  const type = { apiVersion: 'kubevirt.io/v1', kind: INSTANCES.kind };
  const { metadata } = await api.request('POST', path, {
    ...type,
    metadata: { name },
    spec,
    status: { phase: 'Running', nodeName: 'n1', ...readyCondition(true), ...status },
  });
  const setStatus = (changes) => api.request('PATCH', `${path}/${name}`, { status: changes });
  return {
    launcher: {
      labels: { [INSTANCE_LABEL]: metadata.uid },
      ownerReferences: [{ ...type, name, uid: metadata.uid, controller: true }],
    },
    setStatus,
    /** What the guest agent says of the first interface. */
    report: (ipAddresses, more = {}) =>
      setStatus({
        interfaces: [
          { name: spec.networks[0].name, ipAddresses, infoSource: 'domain, guest-agent', ...more },
        ],
      }),
    delete: () => api.request('DELETE', `${path}/${name}`),
  };
}

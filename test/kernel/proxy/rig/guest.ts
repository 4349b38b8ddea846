import type { Namespace } from './namespace';

/** Bridges the pod's `net1` to a namespace that stands in for a guest. The pod loses its addresses there. */
export async function bridgeGuest(pod: Namespace, guest: Namespace, cidr: string) {
  await pod.ip(
    'link add guests up type bridge mcast_snooping 0',
    'address flush dev net1',
    'link set net1 master guests',
    `link add tap0 up master guests type veth peer name eth0 netns ${guest.path}`,
  );
  await guest.ip('link set eth0 up', `address add ${cidr} dev eth0 nodad`);
}

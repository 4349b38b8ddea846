import { CNI_PLUGINS } from '../../build/setup/requirements';

/** A macvlan config whose IPAM is a stand-in of that name: host-local, and then the shell command `afterAdd`. */
export function withWhereabouts(node, afterAdd = 'true') {
  const hostLocal = `echo "$input" | ${CNI_PLUGINS}/host-local`;
  node.plugin('whereabouts', { ADD: `${hostLocal} && ${afterAdd}`, DEL: hostLocal });
  return { ...node.macvlan, ipam: { ...node.ipam, type: 'whereabouts' } };
}

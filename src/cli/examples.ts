import type { Command } from 'commander';

type Example = readonly [purpose: string, args: string];

const EXAMPLES: Readonly<Record<string, readonly Example[]>> = {
  status: [
    ["This namespace's networks and Services, and every node", ''],
    ['All namespaces, with more columns', '-A -o wide'],
    ['Follow a rollout', '--watch'],
    ['Some Services, as data', '-n shop -l tier=db -o json'],
  ],
  explain: [
    ['Where does a connection to this Service go?', 'web'],
    ["Why can't this pod reach it on this port?", 'web:8080 --from client'],
    ['From a pod in another namespace', 'shop/web --from tools/debug'],
    ['Do policies let one pod reach another?', 'pod/db-0:5432 --from client'],
    ["A pod's networks and policies, and the Services that it reaches and backs", 'pod/client'],
    ['Who has this address?', '192.0.2.5'],
  ],
  doctor: [
    ['Check a node of the cluster', '--node worker-1'],
    ['Check this machine, as root', ''],
    ["From inside the agent's pod", '--host-root /host'],
    ['As data, for a bug report', '-o yaml'],
  ],
  version: [
    ['The version of this executable', ''],
    ['As data, with its architecture', '-o json'],
  ],
  completion: [
    [
      'For bash; or put "source <(byway completion bash)" in ~/.bashrc',
      'bash > /etc/bash_completion.d/byway',
    ],
    ['For zsh; or put "source <(byway completion zsh)" in ~/.zshrc', 'zsh > "${fpath[1]}/_byway"'],
    ['For fish', 'fish > ~/.config/fish/completions/byway.fish'],
  ],
  controller: [
    ['Run against the cluster of a kubeconfig', '--kubeconfig ~/.kube/config'],
    ['Serve metrics and probes, and log more', '--metrics-address :9090 --log-level debug'],
  ],
  agent: [
    ['Serve this node', '--node-name worker-1 --kubeconfig /etc/byway/kubeconfig'],
    ['On a kernel without nftables', '--node-name worker-1 --backend iptables'],
  ],
  cleanup: [
    ['List what dead pods left behind', '--dry-run'],
    ['Release it', ''],
    ["Also take Byway's rules and routes out of live pods", '--all'],
  ],
  install: [
    ['Put the plugin on this node, as root', ''],
    ["Keep following the primary's conflist", '--watch'],
    [
      'Open the attachments of namespace infra to every pod',
      `--plugin-config '{"globalNamespaces": "default,infra"}'`,
    ],
  ],
  uninstall: [
    ['Remove Byway from the cluster, unless pods depend on it', '--cluster'],
    ['Only say what stands in the way, or what would go', '--cluster --dry-run'],
    ['Take the plugin off this node, as root', ''],
    ['Finish as soon as the last pod that needs it has ended', '--wait'],
  ],
  gateway: [["Run in a load balancer's pod, which the controller makes", '']],
};

/** Ends each command's help with its examples, and the program's with the first of those for people. */
export function addExamples(program: Command): void {
  const section = (examples: readonly (readonly [string, Example])[]): string => {
    const blocks = examples.map(([name, [purpose, args]]) =>
      `  # ${purpose}\n  ${program.name()} ${name} ${args}`.trimEnd(),
    );
    return `\nExamples:\n${blocks.join('\n\n')}`;
  };
  const of = (name: string): (readonly [string, Example])[] =>
    (EXAMPLES[name] ?? []).map((each) => [name, each]);
  for (const command of program.commands) command.addHelpText('after', section(of(command.name())));
  program.addHelpText(
    'after',
    section(['status', 'explain', 'doctor'].flatMap((name) => of(name).slice(0, 1))),
  );
}

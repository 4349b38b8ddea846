import { Command } from 'commander';
import { withInstallFlags } from '../../../src/cli/install-flags';

function parse(...args) {
  const command = withInstallFlags(new Command().exitOverride().configureOutput({ writeErr: () => {} }));
  return command.parse(args, { from: 'user' }).opts();
}

test("the plugin's own keys pass", () => {
  expect(
    parse('--plugin-config', '{"namespaceIsolation": true,}', '--cni-bin-dir', '/opt/bin/'),
  ).toMatchObject({
    pluginConfig: { namespaceIsolation: true },
    cniBinDir: '/opt/bin',
  });
});

test.each([
  ['--plugin-config', '{"namespaceIsolation": "yes"}', 'must be true or false'],
  ['--plugin-config', '{"Type": "bridge"}', '"type" is for the installer to set'],
  ['--plugin-config', '{"stateDir": "/x"}', '"stateDir" is for the installer to set'],
  ['--plugin-config', '[]', 'Write an object'],
  ['--plugin-config', 'namespaceIsolation=true', 'JSON'],
  ['--placement', 'chained', 'auto, conflist, multus, none'],
  ['--state-dir', '', 'Give a directory'],
])('%s %j is refused before it can reach a conflist', (flag, value, message) => {
  expect(() => parse(flag, value)).toThrow(message);
});

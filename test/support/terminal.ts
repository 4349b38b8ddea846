import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { run } from '../lab/command';

/** Runs a program in a real terminal: a tmux server of its own, which ends with the program. */
export async function openTerminal(directory, argv, { env = {}, columns = 200, rows = 50 } = {}) {
  const socket = join(directory, `tmux-${randomUUID().slice(0, 8)}`);
  const tmux = (...args) =>
    run(['tmux', '-u', '-f', '/dev/null', '-S', socket, ...args], {
      env: { LANG: 'C.UTF-8', SHELL: '/bin/sh' },
    });
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  // The time limit ends what a killed test leaves behind.
  const command = ['timeout', '--foreground', '-s', 'KILL', '300', 'env', ...variables, ...argv];
  await tmux('new-session', '-d', '-c', directory, '-x', `${columns}`, '-y', `${rows}`, ...command);
  return {
    type: (text) => tmux('send-keys', '-l', '--', text),
    /** By tmux's names, such as `Tab` and `C-c`. */
    press: (...keys) => tmux('send-keys', ...keys),
    screen: async () => (await tmux('capture-pane', '-p')).trimEnd(),
    close: () => tmux('kill-server'),
  };
}

import { connect } from 'node:net';
import { join } from 'node:path';
import { readLines } from '../../linux/socket-lines';
import type { Address } from '../../model/net/address';
import type { Logger } from '../../telemetry/log';
import { replaceFile } from '../files';
import { type BirdSession, parseSessions } from './bird-output';
import { ChildProgram } from './child-program';

const ANSWER_TIMEOUT_MS = 1000;
/** The last line of an answer has a space after its code. Those from 8000 on are errors. */
const LAST_LINE = /^(?!0001)(\d)\d{3} /;

/** One run of BIRD. */
export class Bird {
  private constructor(
    readonly program: ChildProgram,
    private readonly files: { readonly config: string; readonly socket: string },
    public config: string,
  ) {}

  static start(directory: string, config: string, log: Logger): Bird {
    const files = { config: join(directory, 'bird.conf'), socket: join(directory, 'bird.ctl') };
    replaceFile(files.config, config);
    const args = ['-f', '-c', files.config, '-s', files.socket, '-P', join(directory, 'bird.pid')];
    return new Bird(ChildProgram.start('bird', args, /^[\d :.-]+/, log), files, config);
  }

  /** Sessions whose settings are the same stay up. */
  async reload(config: string): Promise<void> {
    replaceFile(this.files.config, config);
    await this.#ask('configure');
    this.config = config;
  }

  /** Gives how the session with each peer stands. */
  async sessions(): Promise<(peer: Address) => BirdSession> {
    return parseSessions(await this.#ask('show protocols all'), await this.#ask('show bfd sessions'));
  }

  #ask(command: string): Promise<string> {
    const socket = connect({ path: this.files.socket, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    const lines: string[] = [];
    return new Promise((resolve, reject) => {
      socket
        .on('close', () => reject(new Error(`BIRD answered "${command}" with: ${lines.at(-1) ?? 'nothing'}`)))
        .write(`${command}\n`);
      readLines(socket, (line) => {
        lines.push(line);
        const kind = LAST_LINE.exec(line)?.[1];
        if (kind === undefined) return;
        if (kind < '8') resolve(lines.join('\n'));
        socket.destroy();
      });
    });
  }
}

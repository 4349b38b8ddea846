const LOG_EVERY_MS = 5000;
const REDRAW_EVERY_MS = 250;

let heading = '';
let shownAtMs = 0;

function elapsed(): string {
  const seconds = Math.floor(performance.now() / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** Prints a line that stays. */
export function say(line: string): void {
  process.stderr.write(`${process.stderr.isTTY ? '\r\x1b[K' : ''}${line}\n`);
}

export function announce(step: number, steps: number, title: string): void {
  heading = `[${step}/${steps}]`;
  say(`${heading} ${elapsed()} ${title}`);
}

/** Says what is going on: in place on a terminal, and now and then in a log. */
export function progress(text: string): void {
  const { isTTY } = process.stderr;
  if (performance.now() - shownAtMs < (isTTY ? REDRAW_EVERY_MS : LOG_EVERY_MS)) return;
  shownAtMs = performance.now();
  const line = `${heading} ${elapsed()}   ${text}`;
  process.stderr.write(isTTY ? `\r\x1b[K${line}` : `${line}\n`);
}

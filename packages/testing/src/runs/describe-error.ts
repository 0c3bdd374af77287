import { toError } from '@keelson/timing';
import type { OperatorLog } from './operator-log.js';

const framesShown = 8;

/** The operator is not at rest. The cause is what its last reconcile threw, if anything. */
export class NotSettledError extends Error {
  constructor(reason: unknown, log: OperatorLog) {
    super(toError(reason).message, { cause: log.endings.find(({ error }) => error)?.error });
    // Where the wait gave up says nothing.
    this.stack = this.message;
  }
}

/** An error's message and where it was thrown, then the same of its causes. */
export function describeError(error: Error, depth = 0): string[] {
  const frames = (error.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line));
  // From the wrapper around `reconcile` on, they are Keelson's.
  const wrapper = frames.findIndex((line) => line.includes('operator-log.'));
  const [cause, ...rest] =
    error.cause instanceof Error && depth < 3 ? describeError(error.cause, depth + 1) : [];
  return [
    ...error.message.split('\n'),
    ...frames
      .slice(0, wrapper > 0 ? Math.min(wrapper, framesShown) : framesShown)
      .map((line) => `  ${line.trim()}`),
    ...(cause === undefined ? [] : [`Caused by: ${cause}`, ...rest]),
  ];
}

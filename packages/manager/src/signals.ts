import { constants } from 'node:os';
import { longestTimer } from '@keelson/timing';

const signals = ['SIGTERM', 'SIGINT'] as const;
type StopSignal = (typeof signals)[number];

/** Calls `onSignal` for the first SIGTERM or SIGINT during `work`. A second ends the process. */
export async function withStopSignals(
  onSignal: (signal: string) => void,
  work: () => Promise<void>,
): Promise<void> {
  const exit = (signal: StopSignal): void => process.exit(128 + constants.signals[signal]);
  const stopListening = (): void =>
    signals.forEach((signal) => process.off(signal, listener).off(signal, exit));
  const listener = (signal: string): void => {
    // With no listener the kernel ends the process, even a busy one. But it never ends a container's process 1.
    if (process.pid === 1) signals.forEach((each) => process.on(each, exit));
    signals.forEach((each) => process.off(each, listener));
    onSignal(signal);
  };
  signals.forEach((signal) => process.on(signal, listener));
  // Signal listeners alone do not keep a process alive.
  const keepAlive = setInterval(() => undefined, longestTimer);
  try {
    await work();
  } finally {
    stopListening();
    clearInterval(keepAlive);
  }
}

import { longestTimer } from '@keelson/timing';

/** Calls `onSignal` for the first SIGTERM or SIGINT during `work`. A second has its default effect, and ends the process. */
export async function withStopSignals(
  onSignal: (signal: string) => void,
  work: () => Promise<void>,
): Promise<void> {
  const signals = ['SIGTERM', 'SIGINT'] as const;
  const stopListening = (): void => signals.forEach((signal) => process.off(signal, listener));
  const listener = (signal: string): void => {
    stopListening();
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

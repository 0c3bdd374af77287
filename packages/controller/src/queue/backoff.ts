const firstDelay = 5;
const maxDelay = 1_000_000;

/** How long a key waits after a failed reconcile, in milliseconds. The figures are controller-runtime's. */
export function backoffDelay(earlierFailures: number): number {
  return Math.min(maxDelay, firstDelay * 2 ** earlierFailures);
}

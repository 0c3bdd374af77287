import { assertDuration } from '@keelson/timing';

/** How soon and how often a reconciler's failed objects are tried again. */
export interface RetryPolicy {
  /** The wait after an object's first failure, in milliseconds. It doubles with each further one. Default: 5. */
  initialDelay?: number | undefined;
  /** The longest wait, in milliseconds. Default: 1,000 s. */
  maxDelay?: number | undefined;
  /** The most retries a second, over all objects, or `Infinity`. A change to an object is never held back. Default: 100. */
  perSecond?: number | undefined;
}

export type ResolvedRetryPolicy = Record<keyof RetryPolicy, number>;

/** The default delays are controller-runtime's. `owner` names the reconciler in an error. */
export function resolveRetryPolicy(owner: string, given: RetryPolicy = {}): ResolvedRetryPolicy {
  const { perSecond = 100 } = given;
  assertDuration(`The retryPolicy.initialDelay of ${owner}`, given.initialDelay);
  assertDuration(`The retryPolicy.maxDelay of ${owner}`, given.maxDelay);
  const { maxDelay = Math.max(1_000_000, given.initialDelay ?? 0), initialDelay = Math.min(5, maxDelay) } =
    given;
  if (!(typeof perSecond === 'number' && perSecond > 0))
    throw new RangeError(`The retryPolicy.perSecond of ${owner} is ${perSecond}. Give a number above 0.`);
  if (initialDelay > maxDelay) {
    throw new RangeError(
      `The retryPolicy of ${owner} has an initialDelay of ${initialDelay} ms, above its maxDelay of ${maxDelay} ms. Swap or correct them.`,
    );
  }
  return { initialDelay, maxDelay, perSecond };
}

/** How long a key waits after a failed reconcile. Up to a quarter is added, so that keys which failed together spread out. */
export function backoffDelay(
  { initialDelay, maxDelay }: ResolvedRetryPolicy,
  earlierFailures: number,
): number {
  return Math.min(maxDelay, Math.round(initialDelay * 2 ** earlierFailures * (1 + Math.random() / 4)));
}

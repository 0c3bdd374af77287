import { ApiError, ConnectionError, type Backend, type Middleware, type WriteRequest } from '@keelson/client';
import type { KubeObject } from '@keelson/resource';
import type { writeFaults } from './trial.js';

/** How a run numbers the operator's writes, and which of them it disturbs. */
export interface WriteCounter {
  /** Resolves to whether this write is one of those that are numbered. */
  counts(request: WriteRequest): Promise<boolean>;
  /** Called once such a write is stored. A dead manager's write is compared at the end, but gets no number. */
  onStored(request: WriteRequest, answer: KubeObject, isDead: boolean): void;
  /** Whether the fault is due now. It is due only once in a run. */
  isDue(fault: (typeof writeFaults)[number], request: WriteRequest): boolean;
  onCrash(): void;
}

const never = new Promise<never>(() => undefined);

/** For one manager. After a crash none of its requests is ever answered, so none of its `catch` or `finally` blocks runs. */
export function buildFaultInjector(counter: WriteCounter): Middleware {
  let isDead = false;
  const unlessDead = async <T>(send: () => Promise<T>): Promise<T> =>
    isDead ? never : send().finally(() => (isDead ? never : undefined));
  const crashIfDue = (fault: 'before' | 'crash' | 'overtaken', request: WriteRequest): void => {
    if (isDead || !counter.isDue(fault, request)) return;
    isDead = true;
    counter.onCrash();
  };
  const write = async (next: Backend, request: WriteRequest): Promise<KubeObject> => {
    if (!(await counter.counts(request))) return isDead ? never : next.write(request);
    crashIfDue('before', request);
    if (counter.isDue('refused', request)) {
      const message = 'The crash check refused this write.';
      throw new ApiError(message, { code: 503, reason: 'ServiceUnavailable', message });
    }
    const answer = await (isDead ? never : next.write(request));
    counter.onStored(request, answer, isDead);
    crashIfDue('crash', request);
    crashIfDue('overtaken', request);
    if (counter.isDue('lost', request))
      throw new ConnectionError('The crash check dropped the answer to this write.', 'ECONNRESET');
    return answer;
  };
  return {
    get: (next, request) => unlessDead(() => next.get(request)),
    list: (next, request) => unlessDead(() => next.list(request)),
    write: (next, request) => unlessDead(() => write(next, request)),
  };
}

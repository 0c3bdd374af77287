import { Semaphore } from '@keelson/timing';
import type { HttpRequest } from './transport.js';

/** Frees a request's seat. Only its first call counts. */
export type Release = () => void;

/**
 * Caps the requests in flight. Writes may take only three quarters of the seats: a write can be waiting for a
 * webhook in this very process, which needs a seat for its own requests. Informers may take a quarter, which
 * paces a start with thousands of watches.
 */
export class InFlightLimit {
  readonly #all: Semaphore;
  readonly #writes: Semaphore;
  readonly #informers: Semaphore;

  constructor(seats: number) {
    const quarter = Math.ceil(seats / 4);
    this.#all = new Semaphore(seats);
    this.#writes = new Semaphore(Math.max(1, seats - quarter));
    this.#informers = new Semaphore(quarter);
  }

  /** Returns a promise only if the request has to wait. */
  acquire(request: HttpRequest): Release | Promise<Release> {
    const wanted = this.#listSemaphores(request);
    let held = 0;
    const release = (): void => {
      while (held > 0) wanted[--held]?.release();
    };
    const takeRest = (): Release | Promise<Release> => {
      for (; held < wanted.length; held++) {
        const waiting = wanted[held]?.acquire(request.flow, request.signal);
        if (waiting) return resume(waiting);
      }
      return release;
    };
    const resume = async (waiting: Promise<void>): Promise<Release> => {
      try {
        await waiting;
      } catch (error) {
        release();
        throw error;
      }
      held++;
      return takeRest();
    };
    return takeRest();
  }

  #listSemaphores({ method, flow }: HttpRequest): Semaphore[] {
    if (flow?.priorityLevel === 'informer') return [this.#informers, this.#all];
    return method === 'GET' || flow?.priorityLevel === 'webhook' ? [this.#all] : [this.#writes, this.#all];
  }
}

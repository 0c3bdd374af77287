import { formatKind } from '@keelson/resource';
import type { Clock } from '@keelson/timing';
import type { ApiResource } from '../rest/discovery.js';

/** After this long the server is asked again, as it may have recovered or been upgraded. */
const memory = 10 * 60_000;

/** Remembers where the server has no streaming lists, so that each new informer need not find that out again. */
export class StreamingLists {
  readonly #clock: Clock;
  /** When each group version or kind was last found to lack them. */
  readonly #lacking = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  areServed(resource: ApiResource): boolean {
    const isRecent = (id: string): boolean =>
      this.#clock.monotonic() - (this.#lacking.get(id) ?? -Infinity) < memory;
    return !isRecent(resource.apiVersion) && !isRecent(formatKind(resource));
  }

  /** For a server that has the feature off. Another group version may come from another, aggregated, server. */
  avoidGroupVersion({ apiVersion }: ApiResource): void {
    this.#lacking.set(apiVersion, this.#clock.monotonic());
  }

  avoidKind(resource: ApiResource): void {
    this.#lacking.set(formatKind(resource), this.#clock.monotonic());
  }
}

import type { StoredObject } from '@keelson/resource';
import type { ListRequest } from '../backend.js';
import type { Connection } from '../open-connection.js';

/** client-go's page size. */
const largestPage = 500;
const quickPage = 5000;

/**
 * Reads one reflector's lists in pages. The server cuts off a list after 60 s, so 500 large objects may never
 * get through a slow link. Pages therefore shrink when a list is cut, and grow again while they are quick.
 */
export class Pager {
  /** Whether a list has ever broken off after some of its items. */
  wasCut = false;
  readonly #connection: Connection;
  #size = largestPage;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Resolves to the list's version. The server may answer a `stale` list from its cache, and then in one piece. */
  async list(
    request: ListRequest,
    stale: boolean,
    onObject: (object: StoredObject) => void,
  ): Promise<string> {
    const { streams, clock } = this.#connection;
    let query: Record<string, string> = stale ? { resourceVersion: '0' } : {};
    for (;;) {
      const began = clock.monotonic();
      let received = 0;
      const page = await streams
        .listEach(request, { query: { ...query, limit: this.#size }, retry: false }, (object) => {
          received++;
          onObject(object);
        })
        .catch((error: unknown) => {
          this.noteCut(received);
          throw error;
        });
      if (!page.continue) return page.resourceVersion;
      if (clock.monotonic() - began < quickPage) this.#size = Math.min(largestPage, this.#size * 2);
      query = { continue: page.continue };
    }
  }

  /** One response broke off after this many items. */
  noteCut(received: number): void {
    if (received === 0) return;
    this.wasCut = true;
    this.#size = Math.min(this.#size, Math.ceil(received / 4));
  }
}

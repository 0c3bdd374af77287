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
  readonly #connection: Connection;
  #size = largestPage;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * Resolves to the list's version. client-go's first list has `resourceVersion=0`, which is cheaper, but a server
   * that is behind answers it with a past: an owner that was deleted long ago, and whose name is in use again.
   */
  async list(request: ListRequest, onObject: (object: StoredObject) => void): Promise<string> {
    const { streams, clock } = this.#connection;
    let query: Record<string, string> = {};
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
    this.#size = Math.min(this.#size, Math.ceil(received / 4));
  }
}

import type { Incoming } from './downstream.js';
import type { Upstream } from './upstream.js';

/**
 * Finds out whether the server has streaming lists. Where it refuses them, the client's plain list follows.
 * The refused request must then not count as a list too, or it would use up a fault that is meant for the real one.
 */
export class StreamingListProbe {
  #areServed: boolean | undefined;

  /** The first time, this sends `incoming` to the server. That is harmless, as it is a read. */
  async areServed(upstream: Upstream, incoming: Incoming): Promise<boolean> {
    if (this.#areServed === undefined) {
      const answer = await upstream.forward(incoming, Buffer.alloc(0)).catch(() => undefined);
      this.noteStatus(answer?.destroy().statusCode);
    }
    return this.#areServed ?? false;
  }

  /** The server may have restarted with other flags. Any other status, such as a 403, says nothing about the feature. */
  noteStatus(code: number | undefined): void {
    if (code === 200 || code === 422) this.#areServed = code === 200;
  }
}

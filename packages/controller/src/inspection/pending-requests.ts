import type { ReconcileRequest } from '../sources/request.js';
import { changedFields } from '../writes/changes.js';
import { caused, type SentWrite } from '../writes/own-writes.js';
import type { TriggerReport } from './reports.js';

const triggersKept = 8;

type Cause = Omit<ReconcileRequest, 'key'>;

/** Why one key is in the queue: the first request for it, and the latest ones. */
export class PendingRequests {
  count = 0;
  readonly #kept: { cause: Cause; at: number }[] = [];

  add(cause: Cause): void {
    // An update of a dependent names its owner twice: as it was, and as it is.
    if (cause.event && cause.event === this.#kept.at(-1)?.cause.event) return;
    if (++this.count > triggersKept) this.#kept.splice(1, 1);
    this.#kept.push({ cause, at: Date.now() });
  }

  report(ownWrites: readonly SentWrite[]): TriggerReport[] {
    return this.#kept.map(({ cause: { event, reason }, at: time }): TriggerReport => {
      const at = new Date(time).toISOString();
      if (reason || !event) return { type: reason ?? 'source', at };
      const { namespace, name } = event.object.metadata;
      const object = { kind: event.object.kind, namespace, name };
      if (event.initial) return { type: 'existing', at, object };
      const isOwnWrite = ownWrites.some((write) => caused(write, event));
      return {
        type: event.type,
        at,
        object,
        isOwnWrite,
        ...(event.type === 'updated' && { fields: changedFields(event) }),
      };
    });
  }
}

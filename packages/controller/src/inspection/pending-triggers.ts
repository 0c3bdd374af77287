import { changedFields } from '../changes.js';
import { caused, type SentWrite } from '../echoes.js';
import type { Trigger } from '../sources/sources.js';
import type { TriggerReport } from './reports.js';

const triggersKept = 8;

type Cause = Omit<Trigger, 'key'>;

/** Why one key is in the queue: the first of its triggers, and the latest. */
export class PendingTriggers {
  count = 0;
  readonly #kept: { cause: Cause; at: number }[] = [];

  add(cause: Cause): void {
    // An update of a dependent names its owner twice: as it was, and as it is.
    if (cause.event && cause.event === this.#kept.at(-1)?.cause.event) return;
    if (++this.count > triggersKept) this.#kept.splice(1, 1);
    this.#kept.push({ cause, at: Date.now() });
  }

  report(ownWrites: readonly SentWrite[]): TriggerReport[] {
    return this.#kept.map(({ cause: { event, occasion }, at: time }): TriggerReport => {
      const at = new Date(time).toISOString();
      if (occasion || !event) return { type: occasion ?? 'source', at };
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

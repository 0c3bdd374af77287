import type { ReconcileRequest } from '../sources/request.js';
import { changedFields } from '../writes/changes.js';
import { caused, type SentWrite } from '../writes/own-writes.js';
import type { TriggerReport } from './reports.js';

const triggersKept = 20;

type Cause = Omit<ReconcileRequest, 'key'>;

/** Why one key is in the queue: the first request for it, and the latest ones. */
export class PendingRequests {
  count = 0;
  #kept: ({ cause: Cause; at: number } | TriggerReport)[] = [];
  #lastEvent: string | undefined;

  add(cause: Cause): void {
    const { type, object } = cause.event ?? {};
    const event =
      object && `${type} ${object.metadata.uid} ${object.metadata.resourceVersion} ${cause.reason}`;
    // An update of a dependent names its owner twice: as it was, and as it is.
    if (event && event === this.#lastEvent) return;
    this.#lastEvent = event;
    if (++this.count > triggersKept) this.#kept.splice(1, 1);
    this.#kept.push({ cause, at: Date.now() });
  }

  /** Keeps only the reports, as each event holds up to two whole versions of its object. */
  summarize(ownWrites: readonly SentWrite[]): void {
    this.#kept = this.report(ownWrites);
  }

  report(ownWrites: readonly SentWrite[]): TriggerReport[] {
    return this.#kept.map((kept) => ('cause' in kept ? describe(kept.cause, kept.at, ownWrites) : kept));
  }
}

function describe({ event, reason }: Cause, time: number, ownWrites: readonly SentWrite[]): TriggerReport {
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
    ...(event.type === 'updated' && changedFields(event)),
  };
}

import type { InformerEvent, KindCache, ObjectEvent } from '@keelson/cache';
import {
  clone,
  controllerOf,
  describeObject,
  formatKey,
  formatKind,
  isSameGroupKind,
  type KindRef,
  type KubeObject,
  type ObjectKey,
  type StoredObject,
} from '@keelson/resource';
import { jitteredBackoff, pause, type Clock } from '@keelson/timing';
import { filter, map, merge, mergeMap, Observable, retry, tap } from 'rxjs';
import type { Definition } from '../definition.js';
import type { Predicate } from './predicates.js';
import type { ReconcileRequest } from './request.js';
import type { WatchContext, WatchDefinition } from './watch.js';

const concurrentMappings = 16;
const sliceSize = 2000;
const mappingAttempts = 12;

/** Turns the events of a reconciler's kinds, and its own Observables, into keys. */
export class Sources {
  /** How many mapping calls, and lists of the objects at start-up, have yet to give their keys. */
  pending = 0;
  readonly #definition: Definition;
  readonly #getCache: (kind: KindRef<KubeObject>, cluster?: string) => KindCache;
  readonly #context: WatchContext;
  readonly #clock: Clock;

  constructor(
    definition: Definition,
    getCache: (kind: KindRef<KubeObject>, cluster?: string) => KindCache,
    context: WatchContext,
    clock: Clock,
  ) {
    this.#clock = clock;
    this.#definition = definition;
    this.#getCache = getCache;
    this.#context = context;
  }

  /** Begins with the objects that are there already. `withScope` corrects the namespace of an owner's or a mapped key. */
  requests(withScope: (request: ReconcileRequest) => ReconcileRequest): Observable<ReconcileRequest> {
    const { kind, owns, watches } = this.#definition;
    return merge(
      this.#toOwnKeys(this.#allEvents(this.#getCache(kind))),
      ...owns.map((owned) => this.#toOwnerKeys(owned).pipe(map(withScope))),
      ...watches.map((watch) => this.#toMappedKeys(watch).pipe(map(withScope))),
    );
  }

  /** Every object of the reconciled kind that passes the predicates, as at start-up. */
  existing(covers: (key: string) => boolean): Observable<ReconcileRequest> {
    const events = this.#initialEvents(this.#getCache(this.#definition.kind));
    return this.#toOwnKeys(events.pipe(filter(({ object }) => covers(formatKey(object.metadata)))));
  }

  #allEvents(kindCache: KindCache): Observable<InformerEvent> {
    return merge(kindCache.changes, this.#initialEvents(kindCache));
  }

  /** An `initial` event for each object there now: in slices, so that the event loop keeps turning. */
  #initialEvents(kindCache: KindCache): Observable<InformerEvent> {
    return new Observable<InformerEvent>((subscriber) => {
      const objects = kindCache.objects();
      const emitFrom = (start: number): void => {
        for (const object of objects.slice(start, start + sliceSize))
          subscriber.next({ type: 'added', object, initial: true });
        if (start + sliceSize < objects.length && !subscriber.closed)
          setImmediate(emitFrom, start + sliceSize);
        else subscriber.complete();
      };
      this.pending++;
      emitFrom(0);
      return () => this.pending--;
    });
  }

  #toOwnKeys(events: Observable<InformerEvent>): Observable<ReconcileRequest> {
    const passes = this.#filter(this.#definition.kind);
    return events.pipe(
      // No predicate may strand a finalizer, or keep a deleted object's timers and tracks alive.
      filter(
        (event) =>
          event.type === 'deleted' || event.object.metadata.deletionTimestamp !== undefined || passes(event),
      ),
      map((event) => ({ key: event.object.metadata, event })),
    );
  }

  /** Whether the predicates of the reconciled kind let a deletion through to `deleted`. */
  passes(event: ObjectEvent): boolean {
    return this.#filter(this.#definition.kind)(event);
  }

  #filter(kind: KindRef<KubeObject>, extra: readonly Predicate[] = []): (event: ObjectEvent) => boolean {
    const predicates = [...this.#definition.predicates, ...extra].filter(
      (each) => formatKind(each.kind) === formatKind(kind),
    );
    if (predicates.length === 0) return () => true;
    return (event) => {
      const copy = clone(event);
      try {
        return predicates.every((each) => each.test(copy));
      } catch (err) {
        this.#context.log.error(
          { err },
          `A predicate threw on ${describeObject(event.object)}, so the event passes`,
        );
        return true;
      }
    };
  }

  #toOwnerKeys(owned: KindRef<KubeObject>): Observable<ReconcileRequest> {
    // Every owner is reconciled at start-up anyway, so only later changes count.
    return this.#getCache(owned).changes.pipe(
      filter(this.#filter(owned)),
      mergeMap((event) =>
        listStates(event).flatMap((object) => {
          const owner = controllerOf(object);
          const isOurs = owner && isSameGroupKind(owner, this.#definition.kind);
          return isOurs ? { key: { namespace: object.metadata.namespace, name: owner.name }, event } : [];
        }),
      ),
    );
  }

  #toMappedKeys(watch: WatchDefinition): Observable<ReconcileRequest> {
    return this.#watchValues(watch).pipe(
      tap(() => this.pending++),
      mergeMap(
        async ({ value, event }) => (await this.#map(watch, value)).map((key) => ({ key, event })),
        concurrentMappings,
      ),
      mergeMap((requests) => {
        this.pending--;
        return requests;
      }),
    );
  }

  #watchValues({
    kind,
    cluster,
    source,
    predicates,
  }: WatchDefinition): Observable<{ value: unknown; event?: InformerEvent }> {
    if (kind) {
      return this.#allEvents(this.#getCache(kind, cluster)).pipe(
        filter(this.#filter(kind, predicates)),
        mergeMap((event) => listStates(event).map((object) => ({ value: clone(object), event }))),
      );
    }
    const resubscribe = (err: unknown, failures: number): Observable<unknown> => {
      this.#context.log.error({ err }, 'A source in "watches" failed, and is subscribed to again');
      return new Observable((subscriber) =>
        this.#clock.setTimer(() => subscriber.next(0), jitteredBackoff(failures, 50, 30_000)),
      );
    };
    return merge(source ?? []).pipe(
      retry({ delay: resubscribe, resetOnSuccess: true }),
      map((value) => ({ value })),
    );
  }

  async #map(watch: WatchDefinition, value: unknown): Promise<readonly ObjectKey[]> {
    const { log, signal } = this.#context;
    for (let attempt = 1; !signal.aborted; attempt++) {
      try {
        const keys: unknown = await watch.map(value as never, this.#context);
        if (isKeyList(keys)) return keys;
        log.error(
          'A function in "watches" has to return a list of { namespace, name }, such as objects\' metadata',
        );
        break;
      } catch (err) {
        if (err === signal.reason) break;
        const isLast = attempt === mappingAttempts;
        log.error(
          { err },
          `A function in "watches" threw, and ${isLast ? 'its event is dropped' : 'is tried again'}`,
        );
        if (isLast) break;
        await pause(jitteredBackoff(attempt, 10, 10_000), signal, this.#clock);
      }
    }
    return [];
  }
}

function listStates(event: ObjectEvent): StoredObject[] {
  return event.type === 'updated' ? [event.previous, event.object] : [event.object];
}

function isKeyList(keys: unknown): keys is ObjectKey[] {
  return (
    Array.isArray(keys) && keys.every((key: Partial<ObjectKey> | undefined) => typeof key?.name === 'string')
  );
}

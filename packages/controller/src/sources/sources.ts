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
import { jitteredBackoff, sleep } from '@keelson/timing';
import { filter, map, merge, mergeMap, Observable, retry, tap, timer } from 'rxjs';
import type { Definition } from '../definition.js';
import type { Predicate } from './predicates.js';
import type { WatchContext, WatchDefinition } from './watch.js';

/** A trigger that is a matter of time. */
export type Occasion = 'resync' | 'retry' | 'requeue_after';

/** A reason to reconcile one key. Without an event or an occasion, it came from a user's Observable. */
export interface Trigger {
  key: ObjectKey;
  event?: InformerEvent | undefined;
  occasion?: Occasion | undefined;
}

const concurrentMappings = 16;
const sliceSize = 2000;
const mappingAttempts = 12;

/** Turns the events of a reconciler's kinds, and its own Observables, into keys. */
export class Sources {
  /** Sources that have keys still to give: a mapping function that has not answered, or the objects at start-up. */
  pending = 0;
  readonly #definition: Definition;
  readonly #cacheOf: (kind: KindRef<KubeObject>, cluster?: string) => KindCache;
  readonly #context: WatchContext;

  constructor(
    definition: Definition,
    cacheOf: (kind: KindRef<KubeObject>, cluster?: string) => KindCache,
    context: WatchContext,
  ) {
    this.#definition = definition;
    this.#cacheOf = cacheOf;
    this.#context = context;
  }

  /** Begins with the objects that are there already. `withScope` corrects the keys that are not an object's own. */
  triggers(withScope: (trigger: Trigger) => Trigger): Observable<Trigger> {
    const { kind, owns, watches } = this.#definition;
    return merge(
      this.#ofPrimary(this.#eventsOf(this.#cacheOf(kind))),
      ...owns.map((owned) => this.#owners(owned).pipe(map(withScope))),
      ...watches.map((watch) => this.#mapped(watch).pipe(map(withScope))),
    );
  }

  /** Every object of the reconciled kind that passes the predicates, as at start-up. */
  existing(covers: (key: string) => boolean): Observable<Trigger> {
    const events = this.#objectsOf(this.#cacheOf(this.#definition.kind));
    return this.#ofPrimary(events.pipe(filter(({ object }) => covers(formatKey(object.metadata)))));
  }

  #eventsOf(kindCache: KindCache): Observable<InformerEvent> {
    return merge(kindCache.changes, this.#objectsOf(kindCache));
  }

  /** An `initial` event for each object there now: in slices, so that the event loop keeps turning. */
  #objectsOf(kindCache: KindCache): Observable<InformerEvent> {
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

  #ofPrimary(events: Observable<InformerEvent>): Observable<Trigger> {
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

  #owners(owned: KindRef<KubeObject>): Observable<Trigger> {
    // Every owner is reconciled at start-up anyway, so only later changes count.
    return this.#cacheOf(owned).changes.pipe(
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

  #mapped(watch: WatchDefinition): Observable<Trigger> {
    return this.#valuesOf(watch).pipe(
      tap(() => this.pending++),
      mergeMap(
        async ({ value, event }) => (await this.#map(watch, value)).map((key) => ({ key, event })),
        concurrentMappings,
      ),
      mergeMap((triggers) => {
        this.pending--;
        return triggers;
      }),
    );
  }

  #valuesOf({
    kind,
    cluster,
    source,
    predicates,
  }: WatchDefinition): Observable<{ value: unknown; event?: InformerEvent }> {
    if (kind) {
      return this.#eventsOf(this.#cacheOf(kind, cluster)).pipe(
        filter(this.#filter(kind, predicates)),
        mergeMap((event) => listStates(event).map((object) => ({ value: clone(object), event }))),
      );
    }
    const resubscribe = (err: unknown, failures: number): Observable<unknown> => {
      this.#context.log.error({ err }, 'A source in "watches" failed, and is subscribed to again');
      return timer(jitteredBackoff(failures, 50, 30_000));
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
        await sleep(jitteredBackoff(attempt, 10, 10_000), signal).catch(() => undefined);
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

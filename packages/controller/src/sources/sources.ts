import type { InformerEvent, KindCache, ObjectEvent } from '@keelson/cache';
import { controllerOf, formatKey, isSameGroupKind, type KindRef, type KubeObject } from '@keelson/resource';
import { jitteredBackoff } from '@keelson/timing';
import { filter, map, merge, Observable, retry, Subscription } from 'rxjs';
import type { Definition } from '../definition.js';
import { Mapper, type MapperDependencies, type MappingFailure } from './mapper.js';
import { buildFilter, type Predicate } from './predicates.js';
import { listStates, type ReconcileRequest, type RequestReason } from './request.js';
import type { Strays } from './strays.js';
import type { WatchDefinition } from './watch.js';

export interface SourcesDependencies extends Omit<MapperDependencies, 'resync'> {
  getCache: (kind: KindRef<KubeObject>, cluster?: string) => KindCache;
  strays?: Strays | undefined;
  /** Corrects the namespace of an owner's or a mapped key. */
  withScope: (request: ReconcileRequest) => ReconcileRequest;
}

/** A fresh change waits for a slice at each of its steps, so one takes only a millisecond or so. */
const sliceSize = 100;

/** Turns the events of a reconciler's kinds, and its own Observables, into keys. */
export class Sources {
  readonly #definition: Definition;
  readonly #dependencies: SourcesDependencies;
  readonly #subscription = new Subscription();
  readonly #mappers: Mapper[] = [];
  /** How many passes over the objects that are there already have yet to end. */
  #passes = 0;

  constructor(definition: Definition, dependencies: SourcesDependencies) {
    this.#definition = definition;
    this.#dependencies = dependencies;
  }

  /** Whether some event has yet to give its keys. */
  get isBusy(): boolean {
    return this.#passes > 0 || this.#mappers.some(({ isBusy }) => isBusy);
  }

  get mappingFailures(): MappingFailure[] {
    return this.#mappers.flatMap(({ failures }) => failures);
  }

  /** Begins with the objects that are there already. */
  start(): void {
    const { kind, owns, watches } = this.#definition;
    const { getCache, strays, enqueue } = this.#dependencies;
    const events = merge(getCache(kind).changes, strays?.changes ?? [], this.#existing());
    this.#subscription.add(this.#toOwnKeys(events).subscribe(enqueue));
    for (const owned of owns) this.#followOwned(owned);
    for (const watch of watches) this.#startMapper(watch);
  }

  stop(): void {
    this.#subscription.unsubscribe();
    for (const mapper of this.#mappers) mapper.stop();
  }

  /** Queues these objects of the reconciled kind, if they pass the predicates, as at start-up. */
  queueExisting(covers: (key: string) => boolean, reason?: RequestReason): void {
    const { enqueue } = this.#dependencies;
    const events = this.#existing();
    const requests = this.#toOwnKeys(events.pipe(filter(({ object }) => covers(formatKey(object.metadata)))));
    this.#subscription.add(requests.subscribe(({ key, event }) => enqueue({ key, event, reason })));
  }

  #existing(): Observable<InformerEvent> {
    const { getCache, strays } = this.#dependencies;
    const inScope = this.#initialEvents(getCache(this.#definition.kind));
    return strays ? merge(inScope, this.#initialEvents(strays.kindCache)) : inScope;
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
      this.#passes++;
      emitFrom(0);
      return () => this.#passes--;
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
    return buildFilter(kind, [...this.#definition.predicates, ...extra], this.#dependencies.log);
  }

  /** Every owner is reconciled at start-up anyway, so only later changes count. */
  #followOwned(owned: KindRef<KubeObject>): void {
    const { getCache, withScope, enqueue } = this.#dependencies;
    const enqueueOwners = (event: InformerEvent): void => {
      const { namespace } = event.object.metadata;
      const [name, other] = listStates(event).map((object) => {
        const owner = controllerOf(object);
        return owner && isSameGroupKind(owner, this.#definition.kind) ? owner.name : undefined;
      });
      if (name) enqueue(withScope({ key: { namespace, name }, event }));
      if (other && other !== name) enqueue(withScope({ key: { namespace, name: other }, event }));
    };
    this.#subscription.add(
      getCache(owned)
        .changes.pipe(filter(this.#filter(owned)))
        .subscribe(enqueueOwners),
    );
  }

  #startMapper(watch: WatchDefinition): void {
    const { kind, cluster, source, predicates } = watch;
    const { getCache, withScope, enqueue, log, clock } = this.#dependencies;
    const mapper = new Mapper(watch, {
      ...this.#dependencies,
      enqueue: (request) => enqueue(withScope(request)),
      resync: () => this.queueExisting(() => true, 'resync'),
    });
    this.#mappers.push(mapper);
    if (kind) {
      const events = this.#allEvents(getCache(kind, cluster)).pipe(filter(this.#filter(kind, predicates)));
      this.#subscription.add(events.subscribe((event) => mapper.addEvent(event)));
      return;
    }
    const resubscribe = (err: unknown, failures: number): Observable<unknown> => {
      log.error({ err }, 'A source in "watches" failed, and is subscribed to again');
      return new Observable((subscriber) =>
        clock.setTimer(() => subscriber.next(0), jitteredBackoff(failures, 50, 30_000)),
      );
    };
    const values = merge(source ?? []).pipe(retry({ delay: resubscribe, resetOnSuccess: true }));
    this.#subscription.add(values.subscribe((value) => mapper.addValue(value)));
  }
}

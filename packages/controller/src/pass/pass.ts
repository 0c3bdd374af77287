import { randomUUID } from 'node:crypto';
import type { KindCache } from '@keelson/cache';
import {
  ApiClient,
  KindNotFoundError,
  objectTarget,
  toError,
  type Cancellation,
  type Client,
  type ClientSettings,
  type Logger,
  type TraceFields,
} from '@keelson/client';
import {
  assertKind,
  clone,
  describeObject,
  formatKey,
  type ConditionInput,
  type KindRef,
  type KubeObject,
  type ObjectKey,
  type Stored,
  type StoredObject,
} from '@keelson/resource';
import type { Context } from '../context.js';
import { includesKind, type Definition } from '../definition.js';
import type { EventRecorder } from '../event-recorder.js';
import type { PassNotes } from '../inspection/pass-notes.js';
import type { CacheView, ClusterView } from '../mandate.js';
import { TerminalError, type Reconciler, type Result } from '../reconciler.js';
import { trackingId, type Tracker } from '../sources/tracker.js';
import { Bookkeeping } from './bookkeeping.js';
import { Dependents } from './dependents.js';
import { PassBackend, type AppliedBodies, type WriteRecord } from './pass-backend.js';

/** What the passes of one controller share. */
export interface PassTools {
  reconciler: Reconciler;
  definition: Definition;
  connection: ClientSettings;
  cache: CacheView;
  cluster: (name: string) => ClusterView;
  primary: KindCache;
  applied: AppliedBodies;
  tracker: Tracker;
  recorder: EventRecorder;
  log: Logger;
}

export interface PassSignals {
  /** For the reconciler's own work. */
  work: Cancellation;
  /** Outlasts a timeout, so that the conditions of a pass that ran out of time are still written. */
  wrapUp: Cancellation;
  /** Throws once this replica may no longer act on the key. */
  guard: (() => void) | undefined;
}

/** One turn of one key: `deleted`, `finalize` or `reconcile`, and what Keelson writes around them. */
export class Pass {
  readonly key: ObjectKey;
  /** The last of the reconciler's methods that it called. */
  method: 'reconcile' | 'finalize' | 'deleted' | undefined;
  /** What `deleted` threw, which does not fail the pass. */
  deletedError: Error | undefined;
  trace: TraceFields | undefined;
  readonly #tools: PassTools;
  readonly #signals: PassSignals;
  readonly #backend: PassBackend;
  readonly #settings: ClientSettings;
  readonly #client: Client;
  readonly #conditions = new Map<string, ConditionInput>();
  readonly #tracked = new Set<string>();
  readonly #notes: PassNotes | undefined;
  #id: string | undefined;
  #log: Logger | undefined;

  constructor(tools: PassTools, key: ObjectKey, signals: PassSignals, notes: PassNotes | undefined) {
    this.#notes = notes;
    this.#tools = tools;
    this.key = key;
    this.#signals = signals;
    this.#backend = new PassBackend(tools.cache, tools.applied, notes);
    this.#settings = {
      server: tools.connection.server,
      fieldManager: tools.connection.fieldManager,
      backend: notes?.observe(this.#backend) ?? this.#backend,
      signal: signals.work,
      guard: signals.guard,
      forceStatusApply: true,
    };
    this.#client = new ApiClient(this.#settings);
  }

  get id(): string {
    return (this.#id ??= randomUUID());
  }

  /** Made on use, as most passes log nothing. */
  get log(): Logger {
    const { namespace, name } = this.key;
    return (this.#log ??= this.#tools.log.child({ namespace, name, reconcileID: this.id, ...this.trace }));
  }

  get writes(): readonly WriteRecord[] {
    return this.#backend.writes;
  }

  /** After a freeze, the queue may run before the timer that ends a lease. */
  assertMandate(): void {
    this.#signals.guard?.();
  }

  /** Tells the reconciler that the object with this uid is gone, unless it has only left the cache's scope. */
  async announceDeletion(uid: string): Promise<void> {
    const { reconciler, primary } = this.#tools;
    const reader = primary.readerFor(this.key.namespace);
    // A namespace that left the scope may be back by now, and the object with it.
    const latest =
      reader && !reader.informer.hasSelector
        ? await reader.get(this.key, this.#signals.work)
        : await this.#findLive();
    if (latest?.metadata.uid === uid) return;
    this.method = 'deleted';
    await reconciler.deleted?.({ ...this.key }, this.#contextFor(undefined));
  }

  async run(): Promise<Result> {
    const object = await this.#tools.primary.peek(this.key, this.#signals.work);
    let result: Result = undefined;
    if (object?.metadata.deletionTimestamp) result = await this.#finalize(object);
    else if (object) result = await this.#reconcile(object);
    // After a throw the earlier tracks stay, as the pass may not have reached them.
    this.#tools.tracker.keepOnly(formatKey(this.key), this.#tracked);
    return result;
  }

  /** Nothing is left of a kind whose CRD is gone. */
  async #findLive(): Promise<KubeObject | undefined> {
    return this.#client
      .find(this.#tools.definition.kind, this.key, { live: true })
      .catch((error: unknown) => {
        if (error instanceof KindNotFoundError) return undefined;
        throw error;
      });
  }

  async #reconcile(found: StoredObject): Promise<Result> {
    const { reconciler, definition, primary } = this.#tools;
    const problems =
      primary.scope.metadataOnly || primary.scope.transform ? [] : (definition.kind.validate?.(found) ?? []);
    if (problems.length > 0) {
      throw new TerminalError(
        `${describeObject(found)} does not fit its schema (${problems.join('; ')}). Correct the object, and update the CRD so that the server refuses such values.`,
      );
    }
    const finalizer = reconciler.finalize && definition.finalizer;
    const needsFinalizer = finalizer !== undefined && !found.metadata.finalizers?.includes(finalizer);
    const object = needsFinalizer ? await this.#bookkeeping(found).addFinalizer(finalizer) : found;
    if (object) return this.#call('reconcile', object);
  }

  async #finalize(object: StoredObject): Promise<Result> {
    const { finalizer } = this.#tools.definition;
    if (finalizer === undefined || !object.metadata.finalizers?.includes(finalizer)) return;
    const result = await this.#call('finalize', object);
    if (result?.requeueAfter !== undefined) return result;
    await this.#bookkeeping(object).removeFinalizer(finalizer);
  }

  async #call(method: 'reconcile' | 'finalize', object: StoredObject): Promise<Result> {
    const writeConditions = async (): Promise<void> => {
      if (this.#conditions.size > 0)
        await this.#bookkeeping(object).writeConditions([...this.#conditions.values()]);
    };
    this.method = method;
    this.#notes?.read(object);
    let result: Result;
    try {
      result = await this.#tools.reconciler[method]?.(clone(object), this.#contextFor(object));
    } catch (error) {
      await writeConditions().catch((err: unknown) => {
        // A terminal error gets no retry, and the condition that explains it would be lost.
        if (error instanceof TerminalError) throw err;
        this.log.warn({ err: toError(err) }, 'The conditions of a failed reconcile could not be written');
      });
      throw error;
    }
    await writeConditions();
    return result;
  }

  #bookkeeping(object: StoredObject): Bookkeeping {
    const { primary: kindCache, applied } = this.#tools;
    return new Bookkeeping(object, {
      kindCache,
      applied,
      client: new ApiClient({ ...this.#settings, signal: this.#signals.wrapUp }),
    });
  }

  #contextFor(object: StoredObject | undefined): Context {
    const { definition, cache, recorder } = this.#tools;
    const { guard, work } = this.#signals;
    const subject = (member: string): StoredObject => {
      if (object) return object;
      throw new TerminalError(
        `${member}() needs the object, which is gone by the time deleted() runs. Use finalize().`,
      );
    };
    const logOfPass = (): Logger => this.log;
    let dependents: Dependents | undefined;
    const dependentsFor = (member: string): Dependents =>
      (dependents ??= new Dependents(subject(member), {
        definition,
        cache,
        client: this.#client,
        settings: this.#settings,
      }));
    return {
      client: this.#client,
      get log(): Logger {
        return logOfPass();
      },
      get signal(): AbortSignal {
        return work.abortSignal;
      },
      own: async (dependent, options) => {
        const stored = await dependentsFor('own').own(dependent, options);
        // With `once` it comes from the cache, past the client.
        this.#notes?.read(stored);
        return stored as Stored<typeof dependent>;
      },
      prune: async () => dependentsFor('prune').prune(),
      track: async (kind, key) => this.#track(subject('track'), kind, key),
      recordEvent: (event) => recorder.record(subject('recordEvent'), event, guard),
      cluster: (name) => this.#clientOf(name),
      setCondition: (condition) => {
        subject('setCondition');
        this.#conditions.set(condition.type, { ...condition });
      },
    };
  }

  #clientOf(cluster: string): Client {
    const { connection } = this.#tools.cluster(cluster);
    const { work: signal, guard } = this.#signals;
    const backend = this.#notes?.observe(connection.backend, cluster) ?? connection.backend;
    return new ApiClient({ ...connection, backend, signal, guard });
  }

  async #track<T extends KubeObject>(
    reader: StoredObject,
    kind: KindRef<T>,
    wanted: ObjectKey,
  ): Promise<T | undefined> {
    const { definition, tracker } = this.#tools;
    assertKind(kind);
    if (!includesKind(definition.tracks, kind)) {
      throw new TypeError(
        `Cannot track a ${kind.kind}: add that kind to the "tracks" field of the ${definition.name} reconciler.`,
      );
    }
    const { name } = wanted;
    const { namespace } = await objectTarget(
      this.#settings,
      kind,
      { name, namespace: wanted.namespace || reader.metadata.namespace },
      {},
    );
    this.#tracked.add(trackingId(kind, { namespace, name }));
    const object = await tracker.read(formatKey(this.key), kind, { namespace, name }, this.#signals.work);
    this.#notes?.read(object);
    return clone(object) as T | undefined;
  }
}

import { randomUUID } from 'node:crypto';
import type { KindCache } from '@keelson/cache';
import {
  ApiClient,
  KindNotFoundError,
  objectTarget,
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
  getField,
  isSameGroupKind,
  type KindRef,
  type KubeObject,
  type ObjectKey,
  type Stored,
  type StoredObject,
} from '@keelson/resource';
import { toError, type Cancellation } from '@keelson/timing';
import type { Context, StatusContext } from '../context.js';
import { includesKind, type Definition } from '../definition.js';
import { Dependents } from '../dependents/dependents.js';
import type { EventRecorder } from '../event-recorder.js';
import { describePrune, describeRepair, type Change, type FightDetector } from '../fight-detector.js';
import type { PassNotes } from '../inspection/pass-notes.js';
import type { CacheView, ClusterView } from '../mandate.js';
import { TerminalError, type Reconciler, type Result } from '../reconciler.js';
import { trackingId, type Tracker } from '../sources/tracker.js';
import { addFinalizer, removeFinalizer } from '../status/finalizers.js';
import { needsStatusTakeover, takeOverStatus, warnOfStatusLeftovers } from '../status/status-takeover.js';
import { StatusWriter, type StatusScope } from '../status/status-writer.js';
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
  fights: FightDetector;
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

class SchemaError extends TerminalError {}

/** One turn of one key: `deleted`, `finalize` or `reconcile`, and what Keelson writes around them. */
export class Pass {
  readonly key: ObjectKey;
  /** The last of the reconciler's methods that it called. */
  method: 'reconcile' | 'finalize' | 'deleted' | undefined;
  /** What `deleted` threw, which does not fail the pass. */
  deletedError: Error | undefined;
  /** Why the status of a failed reconcile could not be written. */
  statusError: Error | undefined;
  trace: TraceFields | undefined;
  readonly #tools: PassTools;
  readonly #signals: PassSignals;
  readonly #backend: PassBackend;
  readonly #settings: ClientSettings;
  readonly #client: Client;
  /** The messages of the Warning Events that the reconciler recorded. */
  readonly #warningEvents: string[] = [];
  readonly #tracked = new Set<string>();
  readonly #notes: PassNotes | undefined;
  #hasReturned = false;
  #id: string | undefined;
  #log: Logger | undefined;

  constructor(tools: PassTools, key: ObjectKey, signals: PassSignals, notes: PassNotes | undefined) {
    this.#notes = notes;
    this.#tools = tools;
    this.key = key;
    this.#signals = signals;
    this.#backend = new PassBackend(tools, notes, (change) => this.#observeChange(change));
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
    await reconciler.deleted?.({ ...this.key }, this.#contextFor(undefined, undefined));
  }

  async run(): Promise<Result> {
    const object = await this.#tools.primary.peek(this.key, this.#signals.work);
    let result: Result = undefined;
    try {
      if (object?.metadata.deletionTimestamp) result = await this.#finalize(object);
      else if (object) result = await this.#reconcile(object);
    } catch (error) {
      if (object && error instanceof TerminalError) this.#recordTerminalError(object, error);
      throw error;
    }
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
      throw new SchemaError(
        `${describeObject(found)} does not fit its schema (${problems.join('; ')}). Correct the object, and update the CRD so that the server refuses such values.`,
      );
    }
    const finalizer = reconciler.finalize && definition.finalizer;
    const needsFinalizer = finalizer !== undefined && !found.metadata.finalizers?.includes(finalizer);
    const needsTakeover = needsStatusTakeover(found, {
      definition,
      fieldManagers: this.#tools.cache.fieldManagers,
    });
    if (!needsFinalizer && !needsTakeover) return this.#call('reconcile', found);

    if (needsFinalizer) await addFinalizer(this.#statusScope(found), finalizer);
    if (needsTakeover) await takeOverStatus(this.#statusScope(found));
    // Those writes made a new version. The object may also have been deleted in the meantime.
    const object = await primary.peek(this.key);
    if (object?.metadata.uid !== found.metadata.uid || object.metadata.deletionTimestamp) return;
    if (finalizer === undefined || object.metadata.finalizers?.includes(finalizer))
      return this.#call('reconcile', object);
  }

  async #finalize(object: StoredObject): Promise<Result> {
    const { finalizer } = this.#tools.definition;
    if (finalizer === undefined || !object.metadata.finalizers?.includes(finalizer)) return;
    const result = await this.#call('finalize', object);
    if (result?.requeueAfter !== undefined) return result;
    await removeFinalizer(this.#statusScope(object), finalizer);
  }

  async #call(method: 'reconcile' | 'finalize', object: StoredObject): Promise<Result> {
    const scope = this.#statusScope(object);
    const status = new StatusWriter(scope);
    this.method = method;
    this.#notes?.read(object);
    let result: Result;
    try {
      result = await this.#tools.reconciler[method]?.(clone(object), this.#contextFor(object, status));
    } catch (error) {
      this.#hasReturned = true;
      await status.writeAfterFailure().catch((thrown: unknown) => {
        this.statusError = toError(thrown);
        this.log.warn({ err: this.statusError }, 'The status of a failed reconcile could not be written');
      });
      throw error;
    }
    this.#hasReturned = true;
    // What the reconciler wrote through its client in this reconcile is wanted too, so then nothing is removed.
    const byClient = this.#statusWritesByClient(object);
    await status.write({ isWhole: method === 'reconcile' && byClient.length === 0 });
    const applied = byClient.flatMap(({ request: { verb, body } }) =>
      verb === 'apply' ? Object.keys(getField(body, 'status') ?? {}) : [],
    );
    if (method === 'reconcile') warnOfStatusLeftovers(scope, [...status.fieldNames, ...applied]);
    return result;
  }

  #statusWritesByClient(object: StoredObject): WriteRecord[] {
    const { namespace, name } = object.metadata;
    return this.writes.filter(
      ({ request }) =>
        request.subResource === 'status' &&
        request.name === name &&
        request.namespace === namespace &&
        isSameGroupKind(request.resource, object),
    );
  }

  #statusScope(object: StoredObject): StatusScope {
    const { primary: kindCache, applied, definition, cache, connection } = this.#tools;
    const { fieldManagers } = cache;
    const onWrite: StatusScope['onWrite'] = (digest, before, after) => {
      const subject = `status of ${describeObject(object)}`;
      const managers = fieldManagers
        .get(before)
        .flatMap(({ name, subresource }) => (subresource === 'status' ? name : []));
      const describe = (): string | undefined =>
        describeRepair(subject, { before, after, managers }, definition.name, () => true);
      this.#observeChange({ subject, digest, describe });
    };
    const client = new ApiClient({ ...this.#settings, signal: this.#signals.wrapUp });
    const { warnings } = connection.server;
    return { object, kindCache, client, applied, definition, fieldManagers, warnings, onWrite };
  }

  #observeChange(change: Change): void {
    const warning = this.#tools.fights.observe(formatKey(this.key), change);
    if (warning) this.log.warn(warning);
  }

  /** Whoever wrote the object seldom reads the operator's log, and nothing happens until they change it. */
  #recordTerminalError(object: StoredObject, error: TerminalError): void {
    const { message } = error;
    if (this.#warningEvents.includes(message)) return;
    const reason = error instanceof SchemaError ? 'InvalidSpec' : 'TerminalError';
    this.#tools.recorder.record(object, { type: 'Warning', reason, message }, this.#signals.guard);
  }

  #contextFor(
    object: StoredObject | undefined,
    status: StatusWriter | undefined,
  ): Context & StatusContext<{ status: object }> {
    const { definition, cache, recorder } = this.#tools;
    const { guard, work } = this.#signals;
    const need = <T>(member: string, value: T | undefined): T => {
      if (value) return value;
      throw new TerminalError(
        `${member}() needs the object, which is gone by the time deleted() runs. Use finalize().`,
      );
    };
    const warnIfLate = (member: string, consequence: string): void => {
      if (!this.#hasReturned) return;
      this.log.warn(
        `${member}() ran after its reconcile had returned, ${consequence}. Await all work before you return`,
      );
    };
    const statusFor = (member: string): StatusWriter => {
      warnIfLate(member, 'so nothing is written');
      return need(member, status);
    };
    const logOfPass = (): Logger => this.log;
    let dependents: Dependents | undefined;
    const dependentsFor = (member: string): Dependents =>
      (dependents ??= new Dependents({
        owner: need(member, object),
        definition,
        cache,
        client: this.#client,
        settings: this.#settings,
      }));
    const prune = async (): Promise<void> => {
      for (const pruned of await dependentsFor('prune').prune(() => this.#hasReturned)) {
        const subject = describeObject(pruned);
        this.#observeChange({
          subject,
          digest: 'prune',
          describe: () => describePrune(subject, definition.name),
        });
      }
    };
    return {
      client: this.#client,
      get log(): Logger {
        return logOfPass();
      },
      get signal(): AbortSignal {
        return work.abortSignal;
      },
      own: async (dependent, options) => {
        try {
          const stored = await dependentsFor('own').own(dependent, options);
          // With `once` it comes from the cache, past the client.
          this.#notes?.read(stored);
          return stored as Stored<typeof dependent>;
        } finally {
          warnIfLate('own', 'so it may undo the work of a later one');
        }
      },
      prune: () => {
        const pruning = prune();
        // Nobody may be waiting for a late call, and an unhandled rejection would end the process.
        pruning.catch(() => warnIfLate('prune', 'so it was refused'));
        return pruning;
      },
      track: async (kind, key) => this.#track(need('track', object), kind, key),
      recordEvent: (event) => {
        recorder.record(need('recordEvent', object), event, guard);
        if (event.type === 'Warning') this.#warningEvents.push(event.message);
      },
      cluster: (name) => this.#clientOf(name),
      setStatus: (fields) => statusFor('setStatus').setStatus(fields),
      setCondition: (condition) => statusFor('setCondition').setCondition(condition),
      removeCondition: (type) => statusFor('removeCondition').removeCondition(type),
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

import type { GetRequest, ListRequest, Logger, Middleware } from '@keelson/client';
import type { KubeObject, Stored, StoredObject } from '@keelson/resource';
import type { Cancellation } from '@keelson/timing';
import type { Assignment } from '../assignment.js';
import type { Context, EventInput } from '../context.js';
import { Dependents, type DependentsDependencies } from '../dependents/dependents.js';
import { TerminalError } from '../reconciler.js';
import type { StatusWriter } from '../status/status-writer.js';
import type { ReconcileClients } from './clients.js';
import type { Tracks } from './tracks.js';

/** One call of `reconcile`, `finalize` or `deleted`. */
export interface Call {
  readonly reconciliation: {
    readonly key: string;
    readonly log: Logger;
    readonly assignment: Assignment;
    recordEvent(object: StoredObject, event: EventInput): void;
  };
  readonly signal: Cancellation;
  readonly clients: ReconcileClients;
  readonly tracks: Tracks;
  /** The calls of `own` that have not ended. The reconcile waits for them. */
  readonly pending: Set<Promise<unknown>>;
  hasReturned: boolean;
}

const callKey = Symbol('call');

type FullContext = Context<KubeObject & { status: object }>;
type EagerContext = Omit<FullContext, 'log' | 'signal'> & { [callKey]: Call };

function defineGetter(read: (call: Call) => unknown): PropertyDescriptor {
  function get(this: EagerContext): unknown {
    return read(this[callKey]);
  }
  return { get, enumerable: true, configurable: true };
}

// Most reconciles use neither member. All contexts share these getters: V8 keeps a getter that was made for
// one object, and with it the whole reconcile, until the next full garbage collection.
const lazyMembers = {
  log: defineGetter(({ reconciliation }) => reconciliation.log),
  signal: defineGetter(({ signal }) => signal.abortSignal),
};

/** `subject` is absent for `deleted`, which has no object. */
export function buildContext(
  dependencies: DependentsDependencies,
  call: Call,
  subject: { object: StoredObject; status: StatusWriter } | undefined,
): FullContext {
  const { reconciliation, clients, tracks } = call;
  const getSubject = (member: string): NonNullable<typeof subject> => {
    if (subject) return subject;
    throw new TerminalError(
      `${member}() needs the object, which is gone by the time deleted() runs. Use finalize().`,
    );
  };
  const explainLateness = (member: string): Error => {
    const error = new Error(
      `${member}() was refused, as its reconcile of ${reconciliation.key} has ended and it could undo the work of a later one. Await all work before you return.`,
    );
    // Whoever made the call may not be waiting for it.
    reconciliation.log.error(error.message);
    return error;
  };
  const refuseLate = (member: string): Promise<never> => {
    const refusal = Promise.reject(explainLateness(member));
    // An unhandled rejection would end the process.
    refusal.catch(() => undefined);
    return refusal;
  };
  const getStatus = (member: string): StatusWriter | undefined => {
    if (!call.hasReturned) return getSubject(member).status;
    explainLateness(member);
    return undefined;
  };
  let dependents: Dependents | undefined;
  const getDependents = (member: string): Dependents =>
    (dependents ??= new Dependents(dependencies, call, getSubject(member).object));

  const own: FullContext['own'] = async (dependent, options) => {
    const owning = getDependents('own').own(dependent, options);
    call.pending.add(owning);
    try {
      return (await owning) as Stored<typeof dependent>;
    } finally {
      call.pending.delete(owning);
    }
  };

  const ifPresent = <Read extends GetRequest | ListRequest>(request: Read): Read => {
    if (!request.live) dependencies.assertPresent(request.resource);
    return request;
  };
  const absentKinds: Middleware = {
    get: async (next, request) => next.get(ifPresent(request)),
    list: async (next, request) => next.list(ifPresent(request)),
  };

  const context: EagerContext = {
    client: subject
      ? clients.buildClient(absentKinds, subject.status.middleware)
      : clients.buildClient(absentKinds),
    clock: dependencies.clock,
    dryRun: clients.cluster.connection.isDryRunOnly,
    cluster: (name) => clients.buildClusterClient(name),
    own: (dependent, options) => (call.hasReturned ? refuseLate('own') : own(dependent, options)),
    prune: () => {
      if (call.hasReturned) return refuseLate('prune');
      const pruning = (async () => getDependents('prune').prune())();
      // One that is not awaited stops when the reconcile returns, and an unhandled rejection would end the process.
      pruning.catch(() => call.hasReturned && explainLateness('prune'));
      return pruning;
    },
    track: async (kind, { name, namespace }) => {
      const { metadata } = getSubject('track').object;
      return tracks.track(dependencies.definition, kind, {
        name,
        namespace: namespace || metadata.namespace,
      });
    },
    recordEvent: (event) => reconciliation.recordEvent(getSubject('recordEvent').object, event),
    setStatus: (fields) => getStatus('setStatus')?.setStatus(fields),
    setCondition: (condition) => getStatus('setCondition')?.setCondition(condition),
    removeCondition: (type) => getStatus('removeCondition')?.removeCondition(type),
    // Last, as V8 defines each member after a computed name by a slow path.
    [callKey]: call,
  };
  return Object.defineProperties(context, lazyMembers) as EagerContext & FullContext;
}

import type { Cache, Cluster, KindCache } from '@keelson/cache';
import { ApiClient, type Client, type ClientSettings, type Logger, type Middleware } from '@keelson/client';
import type { Cancellation, Clock } from '@keelson/timing';
import type { Assignment } from '../assignment.js';
import type { Definition } from '../definition.js';
import type { EventRecorder } from '../event-recorder.js';
import type { ReconcileTrace } from '../inspection/reconcile-trace.js';
import type { Reconciler } from '../reconciler.js';
import type { Tracker } from '../sources/tracker.js';
import type { AppliedBodies } from '../writes/applied-bodies.js';
import { ApplySkipper } from '../writes/apply-skipper.js';
import type { Change, FightDetector } from '../writes/fight-detector.js';
import type { SentWrite } from '../writes/own-writes.js';

/** What all reconciles of one controller share. */
export interface ControllerDependencies {
  reconciler: Reconciler;
  definition: Definition;
  /** Without a name, the manager's own. */
  getCluster: (name?: string) => Cluster;
  /** The cache of the reconciled kind. */
  primary: KindCache;
  applied: AppliedBodies;
  fights: FightDetector;
  tracker: Tracker;
  recorder: EventRecorder;
  clock: Clock;
  log: Logger;
}

/** Which reconcile this is, and where it reports what it does. */
export interface ReconcileIdentity {
  readonly key: string;
  readonly assignment: Assignment;
  readonly log: Logger;
  /** The writes that succeeded, and the applies that were skipped. */
  readonly writes: SentWrite[];
  /** Only while the inspector is on. */
  readonly trace: ReconcileTrace | undefined;
}

/** What the context, the dependents and the status work with in one reconcile. */
export interface ReconcileScope extends Omit<ControllerDependencies, 'log'> {
  reconciliation: ReconcileIdentity;
  cache: Cache;
  signal: Cancellation;
  /** For the reconciler's own calls. */
  contextClient: Client;
  /** For what Keelson writes to dependents, with its settings. */
  client: Client;
  settings: ClientSettings;
  /** For status and finalizers. It outlasts the reconcile's timeout. */
  statusClient: Client;
  /** Tells the fight detector of a write that changed an object. */
  observeChange: (change: Change) => void;
  /** The ids of the objects that were passed to `track`. */
  tracked: Set<string>;
  /** The messages of the Warning Events that the reconciler recorded. */
  warningEvents: string[];
  /** Whether `reconcile` or `finalize` has returned or thrown. */
  hasReturned: boolean;
}

export function buildScope(
  dependencies: ControllerDependencies,
  reconciliation: ReconcileIdentity,
  { signal, statusSignal }: { signal: Cancellation; statusSignal: Cancellation },
): ReconcileScope {
  const { definition, getCluster, applied, fights } = dependencies;
  const { key, assignment, writes, trace } = reconciliation;
  const { assertHeld: guard, barrier } = assignment;
  const cluster = getCluster();
  const { cache } = cluster;
  const observeChange = (change: Change): void => {
    const warning = fights.observe(key, change);
    if (warning) reconciliation.log.warn(warning);
  };
  const skipper = new ApplySkipper({ cache, barrier, applied, fights, writes, observeChange });
  const inspector = trace?.middlewareFor(undefined);
  const settingsFor = (abortSignal: Cancellation, applySkipper: Middleware): ClientSettings =>
    cluster.buildSettings(
      {
        fieldManager: definition.name,
        signal: abortSignal,
        guard,
        forceStatusApply: true,
        middleware: { inspector, applySkipper },
      },
      barrier,
    );
  const settings = settingsFor(signal, skipper);
  return {
    reconciliation,
    cache,
    signal,
    contextClient: new ApiClient(settingsFor(signal, fights.excuseWrites(skipper))),
    client: new ApiClient(settings),
    settings,
    statusClient: new ApiClient(settingsFor(statusSignal, skipper)),
    observeChange,
    tracked: new Set(),
    warningEvents: [],
    hasReturned: false,
    ...dependencies,
  };
}

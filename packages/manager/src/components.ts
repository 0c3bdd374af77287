import { ApiClient, type Logger } from '@keelson/client';
import {
  Controller,
  readDefinition,
  Reconciler,
  type ClusterAccess,
  type ControllerEnvironment,
  type Mandate,
} from '@keelson/controller';
import { abortable, toError } from '@keelson/timing';
import { definitionsOf, isWebhook, type Webhook } from '@keelson/webhook';
import type { Runnable } from './runnable.js';

/** What a manager runs. */
export type Component = Reconciler | Runnable | Webhook;

/** Work that this replica may do for a while: all of it, a leader's, or one shard's. */
export interface Duty extends Omit<Mandate, 'covers'> {
  /** The keys to reconcile. Absent for none. */
  readonly covers: Mandate['covers'] | undefined;
  /** Whether runnables are part of it. */
  readonly leads: boolean;
}

/** A component while it is in a running manager. */
export interface Active {
  readonly controller?: Controller;
  readonly needsLeadership: boolean;
  /** Resolves when its caches are ready. */
  synced(): Promise<void>;
  /** The function that it returns ends the work for this duty, and resolves when that has drained. */
  serve(duty: Duty): (() => Promise<void>) | undefined;
  /** Whether any such work is running, even work that has outrun its time and is no longer waited for. */
  isRunning(work: Pick<Duty, 'covers' | 'leads'>): boolean;
  stop(deadline: AbortSignal): Promise<void>;
}

export function isComponent(value: unknown): value is Component {
  return (
    value instanceof Reconciler ||
    isWebhook(value) ||
    typeof (value as Partial<Runnable> | undefined)?.run === 'function'
  );
}

export function assertComponent(component: Component, others: Iterable<Component>): void {
  if (!isComponent(component)) {
    throw new TypeError(
      'manager.add() takes an instance of a Reconciler or a webhook, as in "new WebsiteReconciler()", or an object with a run() method.',
    );
  }
  if (isWebhook(component)) definitionsOf([...others, component].filter(isWebhook));
  if (!(component instanceof Reconciler)) return;
  const { name } = readDefinition(component);
  for (const other of others) {
    if (!(other instanceof Reconciler) || readDefinition(other).name !== name) continue;
    throw new Error(
      `The manager has a reconciler named "${name}" already. They would share a field manager and erase each other's fields: give ${component.constructor.name} a "name" of its own.`,
    );
  }
}

export function activateReconciler(reconciler: Reconciler, environment: ControllerEnvironment): Active {
  const controller = new Controller(reconciler, environment);
  return {
    controller,
    needsLeadership: reconciler.needsLeadership ?? true,
    synced: () => controller.synced(),
    serve: ({ covers, ...duty }) => covers && controller.serve({ ...duty, covers }),
    isRunning: ({ covers }) => covers !== undefined && controller.isRunning(covers),
    stop: (deadline) => controller.stop(deadline),
  };
}

export function activateRunnable(
  runnable: Runnable,
  home: ClusterAccess,
  parentLog: Logger,
  onFailure: (error: Error) => void,
): Active {
  const log = parentLog.child({ runnable: runnable.name ?? runnable.constructor.name });
  let current = { ending: new AbortController(), ended: Promise.resolve() };
  let isStopped = false;
  let isRunning = false;

  const run = async (duty: Duty, signal: AbortSignal): Promise<void> => {
    isRunning = true;
    try {
      // It declares no kinds, so there are none to wait for.
      const { connection } = duty.takeover?.screen(home) ?? home;
      // Its client outlasts its signal, for the writes with which it cleans up.
      const client = new ApiClient({ ...connection, signal: duty.signal, guard: duty.assertHeld });
      if (!signal.aborted) await runnable.run({ client, log, signal });
    } catch (thrown) {
      const err = toError(thrown);
      const wasAborted = signal.aborted && (err === signal.reason || err.name === 'AbortError');
      if (!wasAborted) log.error({ err }, 'A runnable failed');
      if (!signal.aborted) onFailure(err);
    } finally {
      isRunning = false;
    }
  };
  return {
    needsLeadership: runnable.needsLeadership ?? true,
    synced: () => Promise.resolve(),
    serve: (duty) => {
      if (!duty.leads || isStopped) return undefined;
      const ending = new AbortController();
      duty.signal.addEventListener('abort', () => ending.abort(duty.signal.reason), {
        signal: ending.signal,
      });
      // Never beside its run of an earlier term.
      const term = (current = { ending, ended: current.ended.then(() => run(duty, ending.signal)) });
      return () => (ending.abort(), term.ended);
    },
    isRunning: ({ leads }) => leads && isRunning,
    stop: async (deadline) => {
      isStopped = true;
      current.ending.abort();
      await abortable(current.ended, deadline).catch(() =>
        log.warn('A runnable did not stop within the grace period'),
      );
    },
  };
}

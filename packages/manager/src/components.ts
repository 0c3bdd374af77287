import { abortable, toError } from '@keelson/client';
import { Controller, definitionOf, Reconciler, type ControllerEnvironment } from '@keelson/controller';
import type { Runnable, RunnableContext } from './runnable.js';

/** What a manager runs. */
export type Component = Reconciler | Runnable;

/** A component while it is in a running manager. */
export interface Active {
  readonly controller?: Controller;
  /** Resolves when its caches are ready. */
  synced(): Promise<void>;
  start(): void;
  stop(deadline: AbortSignal): Promise<void>;
}

export function isComponent(value: unknown): value is Component {
  return value instanceof Reconciler || typeof (value as Partial<Runnable> | undefined)?.run === 'function';
}

export function assertComponent(component: Component, others: Iterable<Component>): void {
  if (!isComponent(component)) {
    throw new TypeError(
      'manager.add() takes an instance of a Reconciler, as in "new WebsiteReconciler()", or an object with a run() method.',
    );
  }
  if (!(component instanceof Reconciler)) return;
  const { name } = definitionOf(component);
  for (const other of others) {
    if (!(other instanceof Reconciler) || definitionOf(other).name !== name) continue;
    throw new Error(
      `The manager has a reconciler named "${name}" already. They would share a field manager and erase each other's fields: give ${component.constructor.name} a "name" of its own.`,
    );
  }
}

export function activateReconciler(reconciler: Reconciler, environment: ControllerEnvironment): Active {
  const controller = new Controller(reconciler, environment);
  return {
    controller,
    synced: () => controller.synced(),
    start: () => controller.start(),
    stop: (deadline) => controller.stop(deadline),
  };
}

export function activateRunnable(
  runnable: Runnable,
  context: Omit<RunnableContext, 'signal'>,
  onFailure: (error: Error) => void,
): Active {
  const stopping = new AbortController();
  const log = context.log.child({ runnable: runnable.name ?? runnable.constructor.name });
  let running = Promise.resolve();
  const run = async (): Promise<void> => {
    try {
      await runnable.run({ client: context.client, log, signal: stopping.signal });
    } catch (thrown) {
      const err = toError(thrown);
      if (!stopping.signal.aborted) onFailure(err);
      if (!stopping.signal.aborted || err.name !== 'AbortError') log.error({ err }, 'A runnable failed');
    }
  };
  return {
    synced: () => Promise.resolve(),
    start: () => {
      if (!stopping.signal.aborted) running = run();
    },
    stop: async (deadline) => {
      stopping.abort();
      await abortable(running, deadline).catch(() =>
        log.warn('A runnable did not stop within the grace period'),
      );
    },
  };
}

import { ApiClient, openConnection, type Logger } from '@keelson/client';
import { describeObject } from '@keelson/resource';
import { jitteredBackoff, toError, type CancelTimer } from '@keelson/timing';
import { realClock } from '../time/real-timers.js';
import { claimTasks } from './claims.js';
import { dependentTasks } from './dependents.js';
import type { GcTask, Tools } from './gc-task.js';
import { MetadataCache } from './metadata-cache.js';
import { namespaceTasks } from './namespaces.js';
import { ownerTasks } from './owners.js';

const concurrency = 16;

/** The last try of a task. It is forgotten once the watches show that the task is done. */
interface Attempt {
  count: number;
  retryAt: number;
  isBlocked?: boolean;
  problem?: string;
}

/** Does the work of Kubernetes' garbage collector and namespace controller. */
export class Collector {
  readonly #tools: Tools;
  readonly #attempts = new Map<string, Attempt>();
  /** The uids of the objects that are being worked on. */
  readonly #running = new Set<string>();
  #next: { at: number; cancel: CancelTimer } | undefined;
  #pause = 0;
  #isStopped = false;

  private constructor(kubeconfig: string, log: Logger) {
    const connection = openConnection(
      { kubeconfig, fieldManager: 'keelson-collector', log },
      { clock: realClock },
    );
    const client = new ApiClient({ connection, ownsConnection: true });
    this.#tools = {
      client,
      connection,
      cache: new MetadataCache(connection, () => this.#sweepIn(this.#pause)),
    };
  }

  static async start(kubeconfig: string, log: Logger): Promise<Collector> {
    const collector = new Collector(kubeconfig, log);
    try {
      await collector.#tools.cache.start();
    } catch (error) {
      await collector.stop();
      throw error;
    }
    return collector;
  }

  /** Empty only when all that was deleted before this call has cascaded as far as it can. */
  async activity(): Promise<string[]> {
    await this.#tools.cache.freshGraph();
    return [...this.#plan()].flatMap(([key, { action, object }]) => {
      const { isBlocked, problem } = this.#attempts.get(key) ?? {};
      if (isBlocked) return [];
      return `the collector has yet to ${action} ${describeObject(object)}${problem ? `: ${problem}` : ''}`;
    });
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#next?.cancel();
    this.#tools.cache.stop();
    await this.#tools.client.close();
  }

  #plan(): Map<string, GcTask> {
    const { cache } = this.#tools;
    const { graph } = cache;
    const tasks = graph.objects
      .filter(({ metadata }) => metadata.ownerReferences ?? metadata.deletionTimestamp)
      .flatMap((object) => [
        ...dependentTasks(object, graph, cache),
        ...ownerTasks(object, graph),
        ...namespaceTasks(object, graph),
        ...claimTasks(object, graph),
      ]);
    return new Map(tasks.map((task) => [keyOf(task), task]));
  }

  #sweepIn(delay: number): void {
    const at = performance.now() + delay;
    if (this.#isStopped || (this.#next && this.#next.at <= at)) return;
    this.#next?.cancel();
    this.#next = { at, cancel: realClock.setTimer(() => this.#sweep(), delay) };
  }

  #sweep(): void {
    this.#next = undefined;
    const began = performance.now();
    const tasks = this.#plan();
    // However large the cluster, planning takes at most a tenth of the time.
    this.#pause = Math.min(500, Math.max(5, 10 * (performance.now() - began)));
    for (const key of this.#attempts.keys()) if (!tasks.has(key)) this.#attempts.delete(key);
    const queue = tasks.entries();
    for (let free = concurrency - this.#running.size; free > 0; free--) void this.#work(queue);
  }

  async #work(queue: IterableIterator<[string, GcTask]>): Promise<void> {
    for (const [key, task] of queue) {
      const wait = (this.#attempts.get(key)?.retryAt ?? 0) - performance.now();
      if (this.#isStopped) return;
      if (wait > 0) this.#sweepIn(Math.max(wait, this.#pause));
      else if (!this.#running.has(task.object.metadata.uid)) await this.#attempt(key, task);
    }
  }

  async #attempt(key: string, task: GcTask): Promise<void> {
    const { uid } = task.object.metadata;
    this.#running.add(uid);
    const outcome = await task.run(task.object, this.#tools).then(
      (result) => ({ isBlocked: result === 'blocked' }),
      (error: unknown) => ({ problem: toError(error).message }),
    );
    const count = this.#attempts.get(key)?.count ?? 0;
    const retryAt = performance.now() + jitteredBackoff(count, 100, 2000);
    this.#attempts.set(key, { ...outcome, count: count + 1, retryAt });
    this.#running.delete(uid);
    this.#sweepIn(this.#pause);
  }
}

function keyOf({ action, object: { metadata }, inputs = '' }: GcTask): string {
  return `${action} ${metadata.uid} ${metadata.resourceVersion} ${inputs}`;
}

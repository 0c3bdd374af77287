import { EventEmitter, once } from 'node:events';
import type { Client, SelectOptions } from 'keelson';
import type { Subscription } from 'rxjs';
import { Widget } from '../operators/widget.js';
import { inTime } from '../waiting.js';

/** Watches Widgets' statuses from outside, so that no contestant says for itself when it is done. */
export class Observer {
  readonly #existing = new Set<string>();
  readonly #revisions = new Map<string, number>();
  readonly #changes = new EventEmitter();
  readonly #subscription: Subscription;
  #failure: Error | undefined;

  private constructor(client: Client, selection: SelectOptions) {
    this.#subscription = client.watch(Widget, selection).subscribe({
      next: ({ type, object: { metadata, status } }) => {
        if (type === 'DELETED') return;
        this.#existing.add(metadata.name);
        if (status?.revision) this.#revisions.set(metadata.name, status.revision);
        this.#changes.emit('change');
      },
      error: (cause: unknown) => {
        this.#failure = new Error(`The harness's watch failed: ${String(cause)}`, { cause });
        this.#changes.emit('change');
      },
    });
  }

  /** Resolves once it has seen the `count` Widgets that exist. */
  static async start(client: Client, selection: SelectOptions, count: number): Promise<Observer> {
    const observer = new Observer(client, selection);
    await inTime(
      "the harness's watch",
      observer.#until(() => observer.#existing.size >= count),
    );
    return observer;
  }

  /** Resolves to the time at which `count` Widgets had a status. */
  statuses(count: number): Promise<number> {
    return this.#until(() => this.#revisions.size >= count);
  }

  /** Resolves to the time at which a Widget's status had this revision. */
  revision(name: string, revision: number): Promise<number> {
    return this.#until(() => this.#revisions.get(name) === revision);
  }

  stop(): void {
    this.#subscription.unsubscribe();
  }

  async #until(condition: () => boolean): Promise<number> {
    while (!condition()) {
      if (this.#failure) throw this.#failure;
      await once(this.#changes, 'change');
    }
    return performance.now();
  }
}

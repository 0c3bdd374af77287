import { setMaxListeners } from 'node:events';
import { isAlreadyExists, isConflict, isNotFound } from '@keelson/client';
import { microTime, type Draft, type ObjectMeta } from '@keelson/resource';
import type { Lease } from '@keelson/resource/kinds';
import { sleep, toError } from '@keelson/timing';
import { leaseKind, type LeaseContext, type LeaseTable } from './lease-table.js';

/** The reason with which work is aborted, and a write refused, once this replica may no longer act. */
export class LeaseLostError extends Error {
  override readonly name: string = 'LeaseLostError';
}

type LeaseMeta = Pick<ObjectMeta, 'labels' | 'annotations'> & { name: string };

/** One unbroken hold on a Lease, in client-go's format. It renews itself until it is released or lost. */
export class Tenure {
  readonly #context: LeaseContext;
  readonly #ended = new AbortController();
  #lease: Lease;
  /** Counted from when the last renewal was sent: others count from later, when they see it. */
  #deadline = 0;
  #expiry: NodeJS.Timeout | undefined;

  private constructor(context: LeaseContext, lease: Lease, sentAt: number) {
    this.#context = context;
    this.#lease = lease;
    setMaxListeners(0, this.signal);
    this.#extend(sentAt);
    void this.#keepRenewing();
  }

  /** Takes a Lease that the table shows as free. Resolves to `undefined` when the table was behind, and needs a refresh. */
  static async acquire(
    context: LeaseContext,
    table: LeaseTable,
    meta: LeaseMeta,
  ): Promise<Tenure | undefined> {
    const { client, namespace, identity } = context;
    const seen = table.get(meta.name);
    const current = seen?.isDeleted ? undefined : seen?.lease;
    const { holderIdentity, leaseTransitions = 0 } = current?.spec ?? {};
    const now = microTime(new Date());
    const { labels, annotations } = current?.metadata ?? {};
    const wanted = {
      ...leaseKind,
      metadata: {
        ...current?.metadata,
        namespace,
        name: meta.name,
        labels: { ...labels, ...meta.labels },
        annotations: { ...annotations, ...meta.annotations },
      },
      spec: {
        ...current?.spec,
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(context.leaseDuration / 1000),
        acquireTime: now,
        renewTime: now,
        leaseTransitions: leaseTransitions + Number(current !== undefined && holderIdentity !== identity),
      },
    } as Draft<Lease>;
    const sentAt = performance.now();
    try {
      // Not aborted by a stop: only with the answer can the Lease be released again.
      const lease = await (current ? client.update(wanted) : client.create(wanted));
      table.note(lease);
      return new Tenure(context, lease, sentAt);
    } catch (error) {
      if (!isConflict(error) && !isAlreadyExists(error) && !(current && isNotFound(error))) throw error;
      return undefined;
    }
  }

  /** Aborts when the tenure ends, for whichever reason. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Reads the clock itself: after a freeze, a write may come before the timer that would end the tenure. */
  readonly assertHeld = (): void => {
    if (!this.signal.aborted && performance.now() >= this.#deadline)
      this.#lose(`was not renewed within ${this.#context.renewDeadline} ms`);
    this.signal.throwIfAborted();
  };

  /** Ends the tenure, and then lets the next holder begin at once. If that fails, the Lease runs out by itself. */
  async release({ remove = false } = {}): Promise<void> {
    const { client, log } = this.#context;
    if (!this.#end('was released')) return;
    try {
      if (remove) await client.delete(this.#lease);
      else await this.#write({ holderIdentity: '', leaseDurationSeconds: 1 }, undefined);
    } catch (error) {
      if (!isNotFound(error))
        log.warn(`The Lease ${this.#lease.metadata.name} is left to run out. ${toError(error).message}`);
    }
  }

  /** Ends the tenure without a word, so that the next holder waits as it would after a crash. */
  abandon(): void {
    if (this.#end('was given up'))
      this.#context.log.warn(
        `The Lease ${this.#lease.metadata.name} is left to run out, as work under it has not ended`,
      );
  }

  async #keepRenewing(): Promise<void> {
    const { retryPeriod, log } = this.#context;
    const { signal } = this;
    let pause = retryPeriod;
    while (
      await sleep(pause, signal).then(
        () => true,
        () => false,
      )
    ) {
      const sentAt = performance.now();
      try {
        this.assertHeld();
        if (!(await this.#write({}, signal))) this.#lose('was taken or deleted');
        // An answer that comes after the deadline does not revive work that may have been frozen.
        this.assertHeld();
        this.#extend(sentAt);
        pause = retryPeriod - (performance.now() - sentAt);
      } catch (error) {
        if (!signal.aborted)
          log.warn(`The Lease ${this.#lease.metadata.name} was not renewed. ${toError(error).message}`);
        pause = retryPeriod / 2 - (performance.now() - sentAt);
      }
    }
  }

  /** Resolves to false when the Lease is no longer ours. */
  async #write(changes: Lease['spec'], signal: AbortSignal | undefined): Promise<boolean> {
    const { client, identity } = this.#context;
    for (let attempt = 1; ; attempt++) {
      try {
        const spec = { ...this.#lease.spec, ...changes, renewTime: microTime(new Date()) };
        this.#lease = await client.update({ ...this.#lease, spec }, { signal });
        return true;
      } catch (error) {
        if (attempt === 3 || !(isConflict(error) || isNotFound(error))) throw error;
        // An earlier renewal may have been stored without its answer arriving.
        const latest = await client.find(leaseKind, this.#lease.metadata, { signal });
        if (
          latest?.spec.holderIdentity !== identity ||
          latest.spec.acquireTime !== this.#lease.spec.acquireTime
        )
          return false;
        this.#lease = latest;
      }
    }
  }

  #extend(sentAt: number): void {
    const { renewDeadline } = this.#context;
    this.#deadline = sentAt + renewDeadline;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(
      () => this.#lose(`was not renewed within ${renewDeadline} ms`),
      this.#deadline - performance.now(),
    );
  }

  #lose(how: string): void {
    if (this.#end(how))
      this.#context.log.warn(`The Lease ${this.#lease.metadata.name} ${how}, so its work is aborted`);
  }

  #end(how: string): boolean {
    if (this.signal.aborted) return false;
    clearTimeout(this.#expiry);
    this.#ended.abort(
      new LeaseLostError(
        `The Lease ${this.#lease.metadata.name} ${how}. Its next holder takes up this work.`,
      ),
    );
    return true;
  }
}

import { setMaxListeners } from 'node:events';
import { isAlreadyExists, isConflict, isNotFound } from '@keelson/client';
import { microTime, type Draft, type ObjectMeta } from '@keelson/resource';
import type { Lease } from '@keelson/resource/kinds';
import { pause, toError, type CancelTimer } from '@keelson/timing';
import { leaseKind, type LeaseContext, type LeaseInformer } from './lease-informer.js';

/** The reason with which work is aborted, and a write refused, once this replica may no longer act. */
export class LeaseLostError extends Error {
  override readonly name: string = 'LeaseLostError';
}

/** Ends the work under a Lease. Resolves to false when some of that work has outrun its time, and is still running. */
export type Drain = () => Promise<boolean>;

type LeaseMeta = Pick<ObjectMeta, 'labels' | 'annotations'> & { name: string };

/** A Lease that this replica holds, in client-go's format. It renews itself until it is released or lost. */
export class HeldLease {
  /** Whoever starts work under the Lease sets this. */
  drain: Drain = () => Promise.resolve(true);
  readonly #context: LeaseContext;
  readonly #ended = new AbortController();
  #lease: Lease;
  /** Counted from when the last renewal was sent. Other replicas count from when they see it, which is later. */
  #deadline = 0;
  #cancelExpiry: CancelTimer | undefined;
  #handover: Promise<void> | undefined;

  private constructor(context: LeaseContext, lease: Lease, sentAt: number) {
    this.#context = context;
    this.#lease = lease;
    setMaxListeners(0, this.signal);
    this.#extend(sentAt);
    void this.#keepRenewing();
  }

  /** Takes a Lease that the informer shows as free. Resolves to `undefined` when the informer was behind, and needs a refresh. */
  static async acquire(
    context: LeaseContext,
    informer: LeaseInformer,
    meta: LeaseMeta,
  ): Promise<HeldLease | undefined> {
    const { client, namespace, identity, clock } = context;
    const seen = informer.get(meta.name);
    const current = seen?.isDeleted ? undefined : seen?.lease;
    const { holderIdentity, leaseTransitions = 0 } = current?.spec ?? {};
    const now = microTime(new Date(clock.now()));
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
    const sentAt = clock.monotonic();
    try {
      // A stop does not abort this request: only with its response can the Lease be released again.
      const lease = await (current ? client.update(wanted) : client.create(wanted));
      informer.note(lease);
      return new HeldLease(context, lease, sentAt);
    } catch (error) {
      if (!isConflict(error) && !isAlreadyExists(error) && !(current && isNotFound(error))) throw error;
      return undefined;
    }
  }

  /** Aborts when this replica no longer holds the Lease, for whichever reason. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Reads the clock itself: after the process was frozen, a write may come before the expiry timer fires. */
  readonly assertHeld = (): void => {
    if (!this.signal.aborted && this.#context.clock.monotonic() >= this.#deadline)
      this.#lose(`was not renewed within ${this.#context.renewDeadline} ms`);
    this.signal.throwIfAborted();
  };

  get isHandingOver(): boolean {
    return this.#handover !== undefined;
  }

  /** Drains the work, and releases the Lease. If some work has not ended, the next holder waits as it would after a crash. */
  handOver(): Promise<void> {
    return (this.#handover ??= this.drain().then(async (hasEnded) => {
      if (hasEnded) await this.release();
      else if (this.#end('was given up'))
        this.#context.log.warn(
          `The Lease ${this.#lease.metadata.name} is left to run out, as work under it has not ended`,
        );
    }));
  }

  /** Lets the next holder begin at once. If that fails, the Lease runs out by itself. */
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

  async #keepRenewing(): Promise<void> {
    const { retryPeriod, log, clock } = this.#context;
    const { signal } = this;
    for (let dueAt = clock.monotonic() + retryPeriod; ;) {
      await pause(dueAt - clock.monotonic(), signal, clock);
      const sentAt = clock.monotonic();
      try {
        this.assertHeld();
        if (!(await this.#write({}, signal))) this.#lose('was taken or deleted');
        // A response that comes after the deadline does not revive work that may have been frozen.
        this.assertHeld();
        this.#extend(sentAt);
        dueAt = sentAt + retryPeriod;
      } catch (error) {
        if (signal.aborted) return;
        log.warn(`The Lease ${this.#lease.metadata.name} was not renewed. ${toError(error).message}`);
        dueAt = sentAt + retryPeriod / 2;
      }
    }
  }

  /** Resolves to false when the Lease is no longer ours. */
  async #write(changes: Lease['spec'], signal: AbortSignal | undefined): Promise<boolean> {
    const { client, identity, clock } = this.#context;
    for (let attempt = 1; ; attempt++) {
      try {
        const spec = { ...this.#lease.spec, ...changes, renewTime: microTime(new Date(clock.now())) };
        this.#lease = await client.update({ ...this.#lease, spec }, { signal });
        return true;
      } catch (error) {
        if (attempt === 3 || !(isConflict(error) || isNotFound(error))) throw error;
        // An earlier renewal may have been stored without its response arriving.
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
    const { renewDeadline, clock } = this.#context;
    const expire = (): void => this.#lose(`was not renewed within ${renewDeadline} ms`);
    this.#deadline = sentAt + renewDeadline;
    this.#cancelExpiry?.();
    this.#cancelExpiry = clock.setTimer(expire, this.#deadline - clock.monotonic());
  }

  #lose(how: string): void {
    if (this.#end(how))
      this.#context.log.warn(`The Lease ${this.#lease.metadata.name} ${how}, so its work is aborted`);
  }

  #end(how: string): boolean {
    if (this.signal.aborted) return false;
    this.#cancelExpiry?.();
    this.#ended.abort(
      new LeaseLostError(
        `The Lease ${this.#lease.metadata.name} ${how}. Its next holder takes up this work.`,
      ),
    );
    return true;
  }
}

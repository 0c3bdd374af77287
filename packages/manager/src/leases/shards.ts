import { hash } from 'node:crypto';
import { sleep, Stepper, toError } from '@keelson/client';
import { keepStepping, type Coordinator, type Serve } from './coordinator.js';
import { isRefusal, LeaseTable, remaining, type LeaseContext, type Observation } from './lease-table.js';
import { shareOf } from './shard-plan.js';
import { Tenure } from './tenure.js';

const groupLabel = 'keelson.dev/shards';
const countAnnotation = 'keelson.dev/shard-count';

export interface ShardSettings {
  name: string;
  count: number;
  serve(shard: number): Serve;
  /** Called when this replica has to give up after it has started. */
  onFailure(error: Error): void;
}

class CountMismatchError extends Error {}

/**
 * Holds this replica's share of the shards. A Lease of its own says that it is a member; the shares
 * follow from the list of members, and each shard's Lease alone says who may work on it.
 */
export class Shards implements Coordinator {
  readonly #context: LeaseContext;
  readonly #settings: ShardSettings;
  readonly #stepper = new Stepper();
  readonly #table: LeaseTable;
  readonly #held = new Map<
    number,
    { tenure: Tenure; drain: () => Promise<void>; handover?: Promise<void> }
  >();
  #membership: { tenure: Tenure; isAdmitted: boolean } | undefined;
  #joining: Promise<void> | undefined;

  constructor(context: LeaseContext, settings: ShardSettings) {
    this.#context = context;
    this.#settings = settings;
    this.#table = new LeaseTable(context, { labels: { [groupLabel]: settings.name } }, this.#stepper.wake);
  }

  get held(): number[] {
    return [...this.#held]
      .flatMap(([shard, { tenure }]) => (tenure.signal.aborted ? [] : shard))
      .sort((a, b) => a - b);
  }

  get name(): string {
    return this.#settings.name;
  }

  /** By shard. */
  get holders(): (string | null)[] {
    return Array.from({ length: this.#settings.count }, (_, shard) =>
      this.#table.holderOf(this.#leaseName(`shard-${shard}`)),
    );
  }

  async start(): Promise<void> {
    await this.#table.open();
    await (this.#joining = this.#join(true));
    keepStepping(this.#stepper, () => this.#step(), this.#context);
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.#stepper.stop(), this.#joining]);
    this.#table.close();
    // Leaving raises the others' shares, so that they take each shard as it is released.
    await Promise.all([
      this.#membership?.tenure.release({ remove: true }),
      ...[...this.#held.keys()].map((shard) => this.#handOver(shard)),
    ]);
  }

  async #step(): Promise<number> {
    try {
      await this.#join(false);
    } catch (error) {
      if (error instanceof CountMismatchError) this.#settings.onFailure(error);
      throw error;
    }
    await Promise.all([this.#balance(), this.#removeDeadMembers()]);
    const expiries = this.#table.observations.map(remaining).filter((wait) => wait > 0);
    return Math.min(this.#context.retryPeriod, ...expiries);
  }

  /** Announces itself before it looks, so of two replicas with different counts at least one sees the other. */
  async #join(isFirst: boolean): Promise<void> {
    const { signal } = this.#stepper;
    const { name, count } = this.#settings;
    while (!this.#membership?.isAdmitted || this.#membership.tenure.signal.aborted) {
      signal.throwIfAborted();
      try {
        if (this.#membership?.tenure.signal.aborted !== false) {
          const tenure = await this.#acquire(`member-${hash('sha256', this.#context.identity).slice(0, 16)}`);
          this.#membership = tenure && { tenure, isAdmitted: false };
        }
        await this.#table.refresh(signal);
        const others = this.#table.observations.filter(
          (seen) => !this.#agrees(seen) && remaining(seen) > 0 && !(seen.isDeleted && this.#isMember(seen)),
        );
        const alive = others.find(({ isRenewed }) => isRenewed)?.lease;
        if (alive) {
          throw new CountMismatchError(
            `This replica has ${count} shards for "${name}", but ${alive.spec.holderIdentity ?? ''} is running with ${alive.metadata.annotations?.[countAnnotation] ?? 'another number'}. Both would reconcile the same objects. To change shards.count, stop every replica first.`,
          );
        }
        if (this.#membership && others.length === 0) this.#membership.isAdmitted = true;
        if (this.#membership?.isAdmitted) return;
      } catch (error) {
        if (!isFirst || error instanceof CountMismatchError || isRefusal(error)) throw error;
        this.#context.log.warn(`Cannot join the shards yet. ${toError(error).message}`);
      }
      // Until a Lease with another count is either renewed or runs out.
      await sleep(this.#context.retryPeriod / 2, signal);
    }
  }

  async #balance(): Promise<void> {
    const { count } = this.#settings;
    const members = this.#table.observations
      .filter((seen) => this.#isMember(seen) && this.#agrees(seen) && !seen.isDeleted && remaining(seen) > 0)
      .map(({ lease }) => lease.spec.holderIdentity ?? '');
    const { size, firstChoice } = shareOf(this.#context.identity, members, count);
    const preferred = Array.from({ length: count }, (_, offset) => (firstChoice + offset) % count);
    const kept = preferred.filter((shard) => this.#held.has(shard) && !this.#held.get(shard)?.handover);
    const free = preferred.filter(
      (shard) => !this.#held.has(shard) && this.#table.freeIn(this.#leaseName(`shard-${shard}`)) === 0,
    );

    for (const shard of kept.slice(size)) void this.#handOver(shard);
    const outcomes = await Promise.allSettled(
      free.slice(0, Math.max(0, size - kept.length)).map((shard) => this.#take(shard)),
    );
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  async #take(shard: number): Promise<void> {
    const tenure = await this.#acquire(`shard-${shard}`);
    if (!tenure) return;
    this.#context.log.info({ shard }, 'Took a shard');
    tenure.signal.addEventListener('abort', () => {
      if (!this.#held.get(shard)?.handover) this.#forget(shard);
    });
    this.#held.set(shard, { tenure, drain: this.#settings.serve(shard)(tenure) });
  }

  #handOver(shard: number): Promise<void> {
    const holding = this.#held.get(shard);
    if (!holding) return Promise.resolve();
    return (holding.handover ??= holding.drain().then(async () => {
      this.#context.log.info({ shard }, 'Handing over a shard');
      await holding.tenure.release();
      this.#forget(shard);
    }));
  }

  #forget(shard: number): void {
    this.#held.delete(shard);
    this.#stepper.wake();
  }

  /** A replica that was killed leaves its Lease behind. */
  async #removeDeadMembers(): Promise<void> {
    for (const seen of this.#table.observations) {
      const { lease } = seen;
      if (
        !this.#isMember(seen) ||
        seen.isDeleted ||
        remaining(seen) > 0 ||
        lease.spec.holderIdentity === this.#context.identity
      )
        continue;
      const options = {
        preconditions: { resourceVersion: lease.metadata.resourceVersion },
        signal: this.#stepper.signal,
      };
      // If it was renewed after all, or another replica was first, a fresh look shows it.
      await this.#context.client
        .delete(lease, options)
        .catch(() => this.#table.refresh(this.#stepper.signal));
    }
  }

  #acquire(suffix: string): Promise<Tenure | undefined> {
    const { name, count } = this.#settings;
    const meta = {
      name: this.#leaseName(suffix),
      labels: { [groupLabel]: name },
      annotations: { [countAnnotation]: String(count) },
    };
    return Tenure.acquire(this.#context, this.#table, meta, this.#stepper.signal);
  }

  #leaseName(suffix: string): string {
    return `${this.#settings.name}-${suffix}`;
  }

  #isMember({ lease }: Observation): boolean {
    return lease.metadata.name.startsWith(this.#leaseName('member-'));
  }

  #agrees({ lease }: Observation): boolean {
    return lease.metadata.annotations?.[countAnnotation] === String(this.#settings.count);
  }
}

import { hash } from 'node:crypto';
import { Poller, sleep, systemClock, toError } from '@keelson/timing';
import { endTerm, startPolling, type Coordinator, type Serve, type Term } from './coordinator.js';
import { isRefusal, LeaseTable, remaining, type LeaseContext, type Observation } from './lease-table.js';
import { pickShards, computeShare } from './shard-plan.js';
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

interface Holding extends Term {
  handover?: Promise<void>;
}

class CountMismatchError extends Error {}

/**
 * Holds this replica's share of the shards. A Lease of its own says that it is a member; the shares
 * follow from the list of members, and each shard's Lease alone says who may work on it.
 */
export class Shards implements Coordinator {
  readonly #context: LeaseContext;
  readonly #settings: ShardSettings;
  readonly #poller = new Poller(systemClock);
  readonly #table: LeaseTable;
  readonly #held = new Map<number, Holding>();
  #membership: { tenure: Tenure; isAdmitted: boolean } | undefined;
  #joining: Promise<void> | undefined;

  constructor(context: LeaseContext, settings: ShardSettings) {
    this.#context = context;
    this.#settings = settings;
    this.#table = new LeaseTable(context, { labels: { [groupLabel]: settings.name } }, this.#poller.wake);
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
      this.#table.findHolder(this.#leaseName(`shard-${shard}`)),
    );
  }

  async start(): Promise<void> {
    await this.#table.open();
    await (this.#joining = this.#join(true));
    startPolling(this.#poller, () => this.#step(), this.#context);
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.#poller.stop(), this.#joining]);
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
    // In turn: no take may outlive its step, or a stop would miss it and the next step would repeat it.
    await this.#balance();
    await this.#removeLeftovers();
    const expiries = this.#table.observations.map(remaining).filter((wait) => wait > 0);
    return Math.min(this.#context.retryPeriod, ...expiries);
  }

  /** Announces itself before it looks, so of two replicas with different counts at least one sees the other. */
  async #join(isFirst: boolean): Promise<void> {
    const { signal } = this.#poller;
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
    const { identity } = this.#context;
    const members = this.#table.observations
      .filter((seen) => this.#isMember(seen) && this.#agrees(seen) && !seen.isDeleted && remaining(seen) > 0)
      .map(({ lease }) => lease.spec.holderIdentity ?? '');
    const { size, firstChoice } = computeShare(identity, members, count);
    const preferred = Array.from({ length: count }, (_, offset) => (firstChoice + offset) % count);
    const kept = preferred.filter((shard) => this.#held.has(shard) && !this.#held.get(shard)?.handover);
    for (const shard of kept.slice(size)) void this.#handOver(shard);
    if (kept.length >= size) return;

    const holders = this.holders.map((holder, shard) => (this.#held.has(shard) ? identity : holder));
    // A Lease that still names this replica is free for it alone.
    const own = preferred.filter((shard) => holders[shard] === identity && !this.#held.has(shard));
    const wanted = [...own, ...pickShards(identity, members, holders)].slice(0, size - kept.length);
    await this.#settle(wanted.map((shard) => this.#take(shard)));
  }

  /** Resolves to false when someone else was first. */
  async #take(shard: number): Promise<boolean> {
    const tenure = await this.#acquire(`shard-${shard}`);
    if (!tenure) return false;
    this.#context.log.info({ shard }, 'Took a shard');
    const holding: Holding = { tenure, drain: this.#settings.serve(shard)(tenure) };
    this.#held.set(shard, holding);
    tenure.signal.addEventListener('abort', () => {
      if (!holding.handover) this.#forget(shard, holding);
    });
    return true;
  }

  #handOver(shard: number): Promise<void> {
    const holding = this.#held.get(shard);
    if (!holding) return Promise.resolve();
    return (holding.handover ??= endTerm(holding).then(() => {
      this.#context.log.info({ shard }, 'Gave up a shard');
      this.#forget(shard, holding);
    }));
  }

  #forget(shard: number, holding: Holding): void {
    if (this.#held.get(shard) === holding) this.#held.delete(shard);
    this.#poller.wake();
  }

  /** A replica that was killed leaves its member Lease behind, and an earlier `count` leaves its shards. */
  async #removeLeftovers(): Promise<void> {
    const leftovers = this.#table.observations.filter(
      (seen) =>
        (this.#isMember(seen) || (this.#isShard(seen) && !this.#agrees(seen))) &&
        !seen.isDeleted &&
        remaining(seen) === 0 &&
        seen.lease.spec.holderIdentity !== this.#context.identity,
    );
    // One may have been renewed after all, or another replica was first.
    await this.#settle(
      leftovers.map((seen) =>
        this.#remove(seen).then(
          () => true,
          () => false,
        ),
      ),
    );
  }

  async #remove(seen: Observation): Promise<void> {
    const { client } = this.#context;
    const { signal } = this.#poller;
    let { lease } = seen;
    // The others would wait out a shard that was deleted with a holder.
    if (this.#isShard(seen) && lease.spec.holderIdentity)
      lease = await client.update({ ...lease, spec: { ...lease.spec, holderIdentity: '' } }, { signal });
    await client.delete(lease, {
      preconditions: { resourceVersion: lease.metadata.resourceVersion },
      signal,
    });
  }

  /** Waits for every write, whatever fails. Those that found the table behind, and give false, share one list. */
  async #settle(writes: Promise<boolean>[]): Promise<void> {
    const outcomes = await Promise.allSettled(writes);
    if (outcomes.some((outcome) => outcome.status === 'fulfilled' && !outcome.value))
      await this.#table.refresh(this.#poller.signal);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  #acquire(suffix: string): Promise<Tenure | undefined> {
    const { name, count } = this.#settings;
    const meta = {
      name: this.#leaseName(suffix),
      labels: { [groupLabel]: name },
      annotations: { [countAnnotation]: String(count) },
    };
    return Tenure.acquire(this.#context, this.#table, meta);
  }

  #leaseName(suffix: string): string {
    return `${this.#settings.name}-${suffix}`;
  }

  #isMember({ lease }: Observation): boolean {
    return lease.metadata.name.startsWith(this.#leaseName('member-'));
  }

  #isShard({ lease }: Observation): boolean {
    return lease.metadata.name.startsWith(this.#leaseName('shard-'));
  }

  #agrees({ lease }: Observation): boolean {
    return lease.metadata.annotations?.[countAnnotation] === String(this.#settings.count);
  }
}

import { Poller } from '@keelson/timing';
import { HeldLease } from './held-lease.js';
import { isPermanent, keepTrying, LeaseInformer, type LeaseContext } from './lease-informer.js';

/** Campaigns for one Lease, and again whenever it is lost. */
export class LeaderElector {
  readonly name: string;
  readonly #context: LeaseContext;
  readonly #onElected: (lease: HeldLease) => void;
  readonly #poller: Poller;
  readonly #informer: LeaseInformer;
  #lease: HeldLease | undefined;
  #firstStep: Promise<unknown> | undefined;

  constructor(context: LeaseContext, name: string, onElected: (lease: HeldLease) => void) {
    this.#context = context;
    this.name = name;
    this.#onElected = onElected;
    this.#poller = new Poller(context.clock);
    this.#informer = new LeaseInformer(context, { fields: { 'metadata.name': name } }, this.#poller.wake);
  }

  get isLeader(): boolean {
    return this.#lease?.signal.aborted === false;
  }

  get leader(): string | null {
    return this.#informer.findHolder(this.name);
  }

  /** Resolves once this replica takes part, whether or not it leads. Rejects if it cannot. */
  async start(): Promise<void> {
    if (this.#poller.signal.aborted) return;
    await this.#informer.open();
    // A missing right or namespace would otherwise look like a standby that never gets its turn.
    await (this.#firstStep = this.#step().catch((error: unknown) => {
      if (isPermanent(error)) throw error;
    }));
    if (!this.isLeader) this.#context.log.info(`Standing by for the Lease ${this.name}`);
    keepTrying(this.#poller, this.#context, () => this.#step());
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.#poller.stop(), this.#firstStep]);
    this.#informer.close();
    await this.#lease?.handOver();
  }

  async #step(): Promise<number> {
    const { signal, wake } = this.#poller;
    if (this.isLeader || signal.aborted) return Infinity;
    const wait = this.#informer.freeIn(this.name);
    if (wait > 0) return wait;

    const lease = await HeldLease.acquire(this.#context, this.#informer, { name: this.name });
    if (!lease) {
      await this.#informer.refresh(signal);
      return this.#context.retryPeriod;
    }
    this.#context.log.info(`Leading, with the Lease ${this.name}`);
    lease.signal.addEventListener('abort', wake);
    this.#lease = lease;
    this.#onElected(lease);
    return Infinity;
  }
}

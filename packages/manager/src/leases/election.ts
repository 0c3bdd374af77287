import { Poller, systemClock } from '@keelson/timing';
import { endTerm, startPolling, type Coordinator, type Serve, type Term } from './coordinator.js';
import { isRefusal, LeaseTable, type LeaseContext } from './lease-table.js';
import { Tenure } from './tenure.js';

/** Campaigns for one Lease, and again whenever it is lost. */
export class Election implements Coordinator {
  readonly name: string;
  readonly #context: LeaseContext;
  readonly #serve: Serve;
  readonly #poller = new Poller(systemClock);
  readonly #table: LeaseTable;
  #term: Term | undefined;
  #firstStep: Promise<unknown> | undefined;

  constructor(context: LeaseContext, name: string, serve: Serve) {
    this.#context = context;
    this.name = name;
    this.#serve = serve;
    this.#table = new LeaseTable(context, { fields: { 'metadata.name': name } }, this.#poller.wake);
  }

  get isLeader(): boolean {
    return this.#term?.tenure.signal.aborted === false;
  }

  get leader(): string | null {
    return this.#table.findHolder(this.name);
  }

  async start(): Promise<void> {
    if (this.#poller.signal.aborted) return;
    await this.#table.open();
    // A missing right or namespace would otherwise look like a standby that never gets its turn.
    await (this.#firstStep = this.#step().catch((error: unknown) => {
      if (isRefusal(error)) throw error;
    }));
    if (!this.isLeader) this.#context.log.info(`Standing by for the Lease ${this.name}`);
    startPolling(this.#poller, () => this.#step(), this.#context);
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.#poller.stop(), this.#firstStep]);
    this.#table.close();
    if (this.#term) await endTerm(this.#term);
  }

  async #step(): Promise<number> {
    const { signal, wake } = this.#poller;
    if (this.isLeader || signal.aborted) return Infinity;
    const wait = this.#table.freeIn(this.name);
    if (wait > 0) return wait;

    const tenure = await Tenure.acquire(this.#context, this.#table, { name: this.name });
    if (!tenure) {
      await this.#table.refresh(signal);
      return this.#context.retryPeriod;
    }
    this.#context.log.info(`Leading, with the Lease ${this.name}`);
    tenure.signal.addEventListener('abort', wake);
    this.#term = { tenure, drain: this.#serve(tenure) };
    return Infinity;
  }
}

import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import {
  ApiClient,
  openConnection,
  type ApiServer,
  type ConnectionHooks,
  type Logger,
} from '@keelson/client';
import { Gauge, type Registry } from 'prom-client';
import type { Duty } from './components.js';
import type { Drain } from './leases/coordinator.js';
import { Election } from './leases/election.js';
import type { LeaseContext } from './leases/lease-table.js';
import { resolveTiming, type LeaderElectionOptions } from './leases/options.js';
import { chooseShard } from './leases/shard-plan.js';
import { Shards } from './leases/shards.js';
import type { Tenure } from './leases/tenure.js';
import type { ManagerOptions } from './options.js';

export interface CoordinationTools {
  hooks: ConnectionHooks & Required<Pick<ConnectionHooks, 'cluster'>>;
  log: Logger;
  registry: Registry;
  /** Starts the work that a duty allows. The function that it returns drains that work. */
  assign: (duty: Duty) => Drain;
  onFailure: (error: Error) => void;
}

/** Who holds the Leases, as this replica last saw. */
export interface Leadership {
  identity: string;
  isLeader: boolean;
  election?: { lease: string; leader: string | null } | undefined;
  shards?: { name: string; held: number[]; holders: (string | null)[] } | undefined;
}

/** Turns the manager's `leaderElection` and `shards` into duties. */
export class Coordination {
  readonly identity = `${hostname()}_${randomUUID()}`;
  readonly #election: Election | undefined;
  readonly #shards: Shards | undefined;
  readonly #servers: ApiServer[] = [];

  constructor({ leaderElection, shards }: ManagerOptions, tools: CoordinationTools) {
    const { registry, assign, onFailure } = tools;
    const duty = ({ signal, assertHeld }: Tenure, work: Pick<Duty, 'covers' | 'leads'>): Duty => ({
      signal,
      assertHeld,
      ...work,
    });
    const gauge = (name: string, help: string, labels: { name: string }, read: () => number): void => {
      const metric: Gauge = new Gauge({
        name,
        help,
        labelNames: ['name'],
        registers: [registry],
        collect: () => metric.set(labels, read()),
      });
    };

    if (leaderElection) {
      const { name } = leaderElection;
      const work = { leads: true, covers: shards ? undefined : (): boolean => true };
      this.#election = new Election(
        this.#contextOf('leaderElection', leaderElection, tools),
        name,
        (tenure) => assign(duty(tenure, work)),
      );
      gauge('leader_election_master_status', 'Whether this replica leads', { name }, () =>
        Number(this.isLeader),
      );
    }
    if (shards) {
      const { count, name = leaderElection?.name ?? '' } = shards;
      const serve = (shard: number) => (tenure: Tenure) =>
        assign(
          duty(tenure, {
            leads: shard === 0 && !leaderElection,
            covers: (key) => chooseShard(key, count) === shard,
          }),
        );
      this.#shards = new Shards(this.#contextOf('shards', shards, tools), { name, count, serve, onFailure });
      gauge('keelson_shards_held', 'Shards that this replica holds', { name }, () => this.heldShards.length);
    }
  }

  get isLeader(): boolean {
    return this.#election?.isLeader ?? this.heldShards.includes(0);
  }

  get heldShards(): number[] {
    return this.#shards?.held ?? [];
  }

  get leadership(): Leadership {
    const { identity, isLeader } = this;
    const [election, shards] = [this.#election, this.#shards];
    return {
      identity,
      isLeader,
      election: election && { lease: election.name, leader: election.leader },
      shards: shards && { name: shards.name, held: shards.held, holders: shards.holders },
    };
  }

  async start(): Promise<void> {
    // Shards first: a replica that they refuse has no business leading.
    await this.#shards?.start();
    await this.#election?.start();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#shards?.stop(), this.#election?.stop()]);
    for (const server of this.#servers) server.transport.close();
  }

  #contextOf(
    option: string,
    given: Omit<LeaderElectionOptions, 'name'>,
    { hooks, log }: CoordinationTools,
  ): LeaseContext {
    const timing = resolveTiming(option, given);
    // Short enough that a renewal which hangs leaves time for another.
    const requestTimeout = (timing.renewDeadline - timing.retryPeriod) / 2.5;
    const connection = openConnection({ log, requestTimeout }, hooks);
    const { server } = connection;
    this.#servers.push(server);
    return {
      ...timing,
      server,
      client: new ApiClient(connection),
      namespace: given.namespace ?? hooks.cluster.namespace,
      identity: this.identity,
      log,
    };
  }
}

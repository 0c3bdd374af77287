import { assertDuration } from '@keelson/timing';

/** The Lease by which replicas choose the one that reconciles, and its timing. */
export interface LeaderElectionOptions {
  /** The name of the Lease. To take over from a Go operator, give its `LeaderElectionID`. */
  name: string;
  /** Default: the pod's own, or that of the kubeconfig's context. */
  namespace?: string | undefined;
  /** How long others wait for a silent holder, in milliseconds. Default: 15 s. */
  leaseDuration?: number | undefined;
  /** How long a holder goes on without a renewal, in milliseconds. Default: two thirds of `leaseDuration`. */
  renewDeadline?: number | undefined;
  /** The pause between renewals, in milliseconds. Default: a fifth of `renewDeadline`. */
  retryPeriod?: number | undefined;
}

/** How objects are divided between replicas. Each shard is a Lease, timed as in leader election. */
export interface ShardOptions extends Omit<LeaderElectionOptions, 'name'> {
  /** What the names of the Leases start with. Default: the name in `leaderElection`. */
  name?: string | undefined;
  /** From 1 to 256, and the same in every replica. Some multiple of the number of replicas balances best. */
  count: number;
  /** Caches only the objects of this replica's shards, and their dependents. Other reads go to the server. Default: false. */
  partitionCache?: boolean | undefined;
}

export interface LeaseTiming {
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

export function resolveTiming(option: string, given: Omit<LeaderElectionOptions, 'name'>): LeaseTiming {
  const {
    leaseDuration = 15_000,
    renewDeadline = (leaseDuration * 2) / 3,
    retryPeriod = renewDeadline / 5,
  } = given;
  const timing = { leaseDuration, renewDeadline, retryPeriod };
  for (const [name, value] of Object.entries(timing)) assertDuration(`${option}.${name}`, value);
  if (!(retryPeriod < renewDeadline && renewDeadline < leaseDuration && leaseDuration <= 86_400_000)) {
    throw new RangeError(
      `${option} needs retryPeriod < renewDeadline < leaseDuration ≤ one day, and has ${retryPeriod}, ${renewDeadline} and ${leaseDuration} ms.`,
    );
  }
  return timing;
}

export function assertLeaseOptions(
  leaderElection: LeaderElectionOptions | undefined,
  shards: ShardOptions | undefined,
): void {
  if (leaderElection) {
    assertLeaseName('leaderElection.name', leaderElection.name, 253);
    resolveTiming('leaderElection', leaderElection);
  }
  if (!shards) return;
  // It is a label's value too.
  assertLeaseName('shards.name', shards.name ?? leaderElection?.name, 63);
  resolveTiming('shards', shards);
  if (!Number.isInteger(shards.count) || shards.count < 1 || shards.count > 256) {
    throw new RangeError(`shards.count is ${shards.count}. Give a whole number from 1 to 256.`);
  }
}

function assertLeaseName(option: string, name: unknown, longest: number): void {
  if (typeof name === 'string' && name.length <= longest && /^[a-z0-9]+([.-]+[a-z0-9]+)*$/.test(name)) return;
  throw new TypeError(
    `${option} is ${name === undefined ? 'missing' : JSON.stringify(name)}. Give a name that no other operator has, of up to ${longest} lower-case letters, digits, "-" and ".".`,
  );
}

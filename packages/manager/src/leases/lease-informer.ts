import {
  ApiError,
  isForbidden,
  isNewer,
  isUnauthorized,
  type Client,
  type Logger,
  type ReflectorEvent,
  type Selection,
} from '@keelson/client';
import { parseFields, parseLabels, type KindRef } from '@keelson/resource';
import type { Lease } from '@keelson/resource/kinds';
import type { Clock, Poller } from '@keelson/timing';
import type { Observable, Subscription } from 'rxjs';
import type { LeaseTiming } from './options.js';

export const leaseKind: KindRef<Lease> = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };

/** What the Leases of one election, or one set of shards, share. */
export interface LeaseContext extends LeaseTiming {
  /** Has sockets of its own and a short timeout, and is never fenced. */
  client: Client;
  /** Lists and watches the Leases of `namespace`. */
  watchLeases: (selection: Selection) => Observable<ReflectorEvent>;
  clock: Clock;
  namespace: string;
  identity: string;
  log: Logger;
}

export interface Observation {
  lease: Lease;
  /** When this version was first seen, by this process's monotonic clock. No clock of another machine is trusted. */
  seenAt: number;
  /** Whether the holder has been seen to renew the Lease. */
  isRenewed: boolean;
  /** The holder of a deleted Lease may not know yet, so the Lease is waited out like any other. */
  isDeleted: boolean;
}

/** Watches Leases, and knows when each may be taken. */
export class LeaseInformer {
  readonly #context: LeaseContext;
  readonly #selection: { labels?: Record<string, string>; fields?: Record<string, string> };
  readonly #onChange: () => void;
  readonly #observations = new Map<string, Observation>();
  #subscription: Subscription | undefined;
  #listing = { leases: [] as Lease[], askedAt: 0 };

  constructor(
    context: LeaseContext,
    selection: { labels: Record<string, string> } | { fields: Record<string, string> },
    onChange: () => void,
  ) {
    this.#context = context;
    this.#selection = selection;
    this.#onChange = onChange;
  }

  get observations(): Observation[] {
    for (const [name, seen] of this.#observations)
      if (seen.isDeleted && this.remaining(seen) === 0) this.#observations.delete(name);
    return [...this.#observations.values()];
  }

  /** Resolves once the watch is open, or the informer is closed. Rejects if the server refuses. */
  open(): Promise<void> {
    const selection = {
      labels: parseLabels(this.#selection.labels),
      fields: parseFields(this.#selection.fields),
    };
    return new Promise((resolve, reject) => {
      this.#subscription = this.#context.watchLeases(selection).subscribe((event) => {
        if (event.type === 'watching') resolve();
        else if (event.type === 'failed' && isPermanent(event.error)) reject(event.error);
        else this.#receive(event);
      });
      this.#subscription.add(resolve);
    });
  }

  close(): void {
    this.#subscription?.unsubscribe();
  }

  get(name: string): Observation | undefined {
    return this.#observations.get(name);
  }

  /** Null for a Lease that is free or has run out. */
  findHolder(name: string): string | null {
    const seen = this.#observations.get(name);
    return (seen && this.remaining(seen) > 0 && seen.lease.spec.holderIdentity) || null;
  }

  /** Milliseconds until this process may take the Lease. */
  freeIn(name: string): number {
    const seen = this.#observations.get(name);
    return !seen || seen.lease.spec.holderIdentity === this.#context.identity ? 0 : this.remaining(seen);
  }

  /** Milliseconds for which the holder has to be taken as alive. */
  remaining({ lease: { spec }, seenAt }: Observation): number {
    const expiry = seenAt + (spec.leaseDurationSeconds ?? 0) * 1000;
    return spec.holderIdentity ? Math.max(0, expiry - this.#context.clock.monotonic()) : 0;
  }

  /** Ignores a version older than the known one, which could hide a release until the Lease ran out. */
  note(lease: Lease, isDeleted = false): void {
    const known = this.#observations.get(lease.metadata.name)?.lease.metadata.resourceVersion;
    if (known === undefined || !isNewer(known, lease.metadata.resourceVersion))
      this.#observe(lease, isDeleted);
  }

  #observe(lease: Lease, isDeleted: boolean): void {
    const { name, resourceVersion } = lease.metadata;
    const before = this.#observations.get(name);
    if (before?.lease.metadata.resourceVersion === resourceVersion && before.isDeleted === isDeleted) return;
    const { holderIdentity, renewTime } = before?.lease.spec ?? {};
    const isRenewed =
      Boolean(holderIdentity) &&
      holderIdentity === lease.spec.holderIdentity &&
      renewTime !== lease.spec.renewTime;
    this.#observations.set(name, { lease, seenAt: this.#context.clock.monotonic(), isRenewed, isDeleted });
    this.#onChange();
  }

  /** Lists the Leases now, for when the watch may be behind. */
  async refresh(signal: AbortSignal): Promise<void> {
    const { client, namespace } = this.#context;
    const askedAt = this.#context.clock.monotonic();
    this.#replace(await client.list(leaseKind, { namespace, ...this.#selection, signal }), askedAt);
  }

  #receive(event: ReflectorEvent): void {
    if (event.type === 'listing') this.#listing = { leases: [], askedAt: this.#context.clock.monotonic() };
    else if (event.type === 'item') this.#listing.leases.push(event.object as Lease);
    else if (event.type === 'listed') this.#replace(this.#listing.leases.splice(0), this.#listing.askedAt);
    else if ('object' in event && event.type !== 'BOOKMARK')
      this.note(event.object as Lease, event.type === 'DELETED');
  }

  /** A list overrules all that was seen before it was asked for, whatever the versions: the server may have been restored. */
  #replace(leases: Lease[], askedAt: number): void {
    const isOverruled = (name: string): boolean => (this.#observations.get(name)?.seenAt ?? 0) < askedAt;
    const names = new Set(leases.map(({ metadata }) => metadata.name));
    for (const [name, { lease }] of this.#observations)
      if (!names.has(name) && isOverruled(name)) this.#observe(lease, true);
    for (const lease of leases) {
      if (isOverruled(lease.metadata.name)) this.#observe(lease, false);
      else this.note(lease);
    }
  }
}

/** Whether waiting will not help, as with a missing right or namespace. */
export function isPermanent(error: unknown): boolean {
  return (
    isForbidden(error) ||
    isUnauthorized(error) ||
    (error instanceof ApiError && [400, 404, 422].includes(error.code))
  );
}

/** Runs an elector's step until the poller stops. A step that fails is logged, and runs again. */
export function keepTrying(poller: Poller, context: LeaseContext, step: () => Promise<number>): void {
  poller.start(step, context.retryPeriod, ({ message }) =>
    context.log.warn(`A Lease could not be taken, and is tried again. ${message}`),
  );
}

import { isForbidden, KindNotFoundError } from '@keelson/client';
import {
  assertKind,
  describeObject,
  formatKey,
  groupOf,
  OwnershipError,
  type KindRef,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import type { OwnOptions } from '../context.js';
import type { ControllerCaches } from '../controller-caches.js';
import { includesKind, listNames } from '../definition.js';
import { FarDependents, listUnread, type FarCall, type FarDependencies } from '../far/far-dependents.js';
import type { ReconcileClients } from '../reconciliation/clients.js';
import { mayReferTo } from '../rollout/workloads.js';
import { DependentApply, type ApplyDependencies, type ApplyingCall } from './apply-dependent.js';
import { copyBody, prepareBody } from './body.js';
import { Containers, untilReady } from './containers.js';
import { releaseAll } from './held-values.js';
import { isDependent, Ownership, reconcilerLabel } from './ownership.js';
import { removeDependents, type Found } from './removal.js';

export interface DependentsDependencies extends ApplyDependencies, FarDependencies {
  /** Throws `KindNotFoundError` for an optional kind that counts as absent. */
  assertPresent: ControllerCaches['assertPresent'];
}

type Call = ApplyingCall & FarCall & { hasReturned: boolean };

/** `own` and `prune` for one reconcile of one owner. */
export class Dependents {
  readonly #dependencies: DependentsDependencies;
  readonly #call: Call;
  readonly #owner: StoredObject;
  readonly #wanted = new Map<string, Omit<Found, 'run'>>();
  /** The workloads that wait for their restart. They still start pods from the old template. */
  readonly #waiting: Omit<Found, 'run'>[] = [];
  /** The optional kinds that `own` found absent. One that arrives meanwhile must not be pruned. */
  readonly #absent: KindRef<KubeObject>[] = [];
  readonly #containers = new Containers();
  #unfinished = 0;
  #far: FarDependents | undefined;

  constructor(dependencies: DependentsDependencies, call: Call, owner: StoredObject) {
    this.#dependencies = dependencies;
    this.#call = call;
    this.#owner = owner;
  }

  async own(given: KubeObject, { ...options }: OwnOptions = {}): Promise<StoredObject> {
    // Never counted down after a throw: prune must not take a failed dependent for an unwanted one.
    this.#unfinished++;
    try {
      assertKind(given);
      const [body, { cluster }] = [copyBody(given, options), options];
      const applying = this.#apply(body, options);
      this.#containers.note({ object: body, cluster }, applying);
      const found = { object: await applying, cluster };
      this.#wanted.set(identify(found), found);
      this.#unfinished--;
      return found.object;
    } catch (error) {
      if (!this.#isAbsence(error, given)) throw error;
      this.#absent.push(given);
      this.#unfinished--;
      throw error;
    }
  }

  async prune(): Promise<void> {
    this.#assertMayPrune();
    const { definition, farCaches } = this.#dependencies;
    const { reconciliation, clients } = this.#call;
    const hasFar = definition.ownsAnywhere.length > 0 || farCaches.list(reconciliation.key).length > 0;
    const surveys = hasFar ? await this.#getFar().survey({ live: false }) : [];
    const all = [...(await this.#listNear()), ...surveys.flatMap(({ found = [] }) => found)];
    const unwanted = new Map(all.map((found) => [identify(found), found]));
    for (const [id, { object, cluster }] of unwanted) {
      const isInUse = this.#waiting.some(
        (each) => each.cluster === cluster && mayReferTo(each.object, object),
      );
      if (this.#wanted.has(id) || includesKind(this.#absent, object) || isInUse) unwanted.delete(id);
    }
    const assertAllowed = (): void => this.#assertMayPrune();
    const removal = {
      unwanted: [...unwanted.values()],
      wanted: [...this.#wanted.values()],
      unread: listUnread(surveys),
      assertAllowed,
    };
    const { left } =
      unwanted.size > 0 ? await removeDependents(definition, this.#owner, removal) : { left: [] };
    await releaseAll(clients.client, this.#owner, definition.name);
    if (!hasFar) return;
    const leftIds = new Set(left.map(identify));
    await this.#getFar().tidy(
      surveys,
      (found) => !unwanted.has(identify(found)) || leftIds.has(identify(found)),
    );
  }

  async #apply(body: KubeObject, options: OwnOptions): Promise<StoredObject> {
    const { definition, assertPresent } = this.#dependencies;
    const { clients, reconciliation, tracks } = this.#call;
    const [owner, { cluster, keep = false }] = [this.#owner, options];
    const isDeclared = includesKind(definition.owns, body);
    const mayBeFar = definition.ownsAnyKind || includesKind(definition.ownsAnywhere, body);
    if (!isDeclared && !mayBeFar) {
      throw new TypeError(
        `Cannot own a ${body.kind} (${body.apiVersion}): add that kind to the "owns" field of the ${definition.name} reconciler, so that it is watched.`,
      );
    }
    if (cluster !== undefined && !mayBeFar) throw this.#refuseFar(body, `in the cluster "${cluster}"`);
    if (cluster === undefined && isDeclared) assertPresent(body);

    const site = { kind: { apiVersion: body.apiVersion, kind: body.kind }, cluster };
    const containers = this.#containers.list({ object: body, cluster });
    const prepare = async ({ settings, signal }: ReconcileClients): ReturnType<typeof prepareBody> => {
      if (containers.length > 0) await untilReady(containers, body, settings.connection, signal);
      return prepareBody(settings, body, {
        reconciler: definition.name,
        namespace: owner.metadata.namespace,
        options,
      });
    };
    const target = await (cluster === undefined ? prepare(clients) : this.#getFar().access.at(site, prepare));
    const isElsewhere =
      cluster !== undefined || (owner.metadata.namespace ?? target.namespace) !== target.namespace;
    if (isElsewhere && !mayBeFar)
      throw this.#refuseFar(body, target.namespace ? 'in another namespace' : 'cluster-scoped');

    const form = keep ? 'keep' : isElsewhere ? 'mark' : 'reference';
    const ownership = new Ownership(definition, owner, clients.client, form);
    body.metadata = ownership.tie(body);
    const run = async (call: ApplyingCall): Promise<StoredObject> => {
      const apply = new DependentApply(this.#dependencies, call, ownership, { target, body }, options);
      const object = await apply.run();
      if (apply.isWaiting) this.#waiting.push({ object, cluster });
      return object;
    };
    if (isDeclared && form === 'reference') return run({ reconciliation, clients, tracks });
    return this.#getFar().access.at(site, async (there, kindCache) => {
      // A kept one is never removed, so it cannot be missed.
      if (!keep && kindCache.informers.length > 0 && !kindCache.findReader(target.namespace)) {
        await this.#getFar().access.widenIfAllowed(site);
        throw this.#refuseUnwatched(body);
      }
      await this.#getFar().record(site, { finalizer: form !== 'reference', witness: form === 'mark' });
      return run({ reconciliation, clients: there, tracks: undefined });
    });
  }

  #getFar(): FarDependents {
    return (this.#far ??= new FarDependents(this.#dependencies, this.#call, this.#owner));
  }

  #refuseFar(body: KubeObject, place: string): OwnershipError {
    return new OwnershipError(
      `${describeObject(this.#owner)} cannot own ${describeObject(body)}, which is ${place}: an owner in a namespace can own only objects in that namespace, unless "owns" has anywhere(${body.kind}). Add that only if a tenant cannot choose where the object goes.`,
    );
  }

  #refuseUnwatched(body: KubeObject): OwnershipError {
    return new OwnershipError(
      `${describeObject(this.#owner)} cannot own ${describeObject(body)}, as the operator does not watch that namespace and would never remove it. Add the namespace to cache.namespaces, or allow list and watch on that kind in all namespaces.`,
    );
  }

  #isAbsence(error: unknown, kind: KindRef<KubeObject>): boolean {
    return (
      error instanceof KindNotFoundError && includesKind(this.#dependencies.definition.optionalKinds, kind)
    );
  }

  #assertMayPrune(): void {
    const { hasReturned } = this.#call;
    if (this.#unfinished === 0 && !hasReturned) return;
    const problem = hasReturned
      ? 'its reconcile has ended, and a later one may need them. Await prune() before reconcile returns.'
      : 'a call of own() failed or is still pending. Await every own() first, and let its errors end the reconcile.';
    throw new Error(`Cannot prune the dependents of ${describeObject(this.#owner)}: ${problem}`);
  }

  /** The dependents of the kinds that are plainly in `owns`, by their owner references. */
  async #listNear(): Promise<Found[]> {
    const { definition, assertPresent } = this.#dependencies;
    const run: Found['run'] = (work) => work(this.#call.clients.client);
    const found: Found[] = [];
    for (const kind of definition.owns) {
      if (includesKind(this.#absent, kind)) continue;
      try {
        assertPresent(kind);
        for (const object of await this.#listCandidates(kind))
          if (isDependent(definition, object, this.#owner)) found.push({ object, cluster: undefined, run });
      } catch (error) {
        if (!this.#isAbsence(error, kind)) throw error;
      }
    }
    return found;
  }

  /** Lists the owner's dependents. Where the cache's scope is narrower, the client asks the server, so that all are pruned. */
  async #listCandidates(kind: KindRef<KubeObject>): Promise<StoredObject[]> {
    const { definition } = this.#dependencies;
    const { client, cluster } = this.#call.clients;
    const owner = this.#owner;
    const labels = {
      matchExpressions: [{ key: reconcilerLabel, operator: 'In', values: listNames(definition) }],
    };
    const listIn = (namespace: string | undefined): Promise<StoredObject[]> =>
      client.list(kind as KindRef, { namespace, owner, labels });
    try {
      return await listIn(owner.metadata.namespace);
    } catch (error) {
      // An operator that is limited to some namespaces seldom has rights in the others.
      const kindCache = cluster.cache.find(kind);
      const namespaces = [...(kindCache?.readers ?? [])].flatMap(
        ({ informer }) => informer.scope.namespace ?? [],
      );
      if (!isForbidden(error) || owner.metadata.namespace || namespaces.length === 0) throw error;
      // When a waiting namespace is cached, the events of its dependents bring the owner back.
      const readable = namespaces.filter((namespace) => !kindCache?.isWaitingIn(namespace));
      return (await Promise.all(readable.map(listIn))).flat();
    }
  }
}

function identify({ object, cluster = '' }: Omit<Found, 'run'>): string {
  return `${object.kind}.${groupOf(object)} ${formatKey(object.metadata)} ${cluster}`;
}

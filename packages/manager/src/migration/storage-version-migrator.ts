import { allow, type Permission } from '@keelson/controller';
import { isResource, versionsOf, type KindRef, type KubeObject, type Resource } from '@keelson/resource';
import { jitteredBackoff, pause, toError } from '@keelson/timing';
import { crdNameOf } from '@keelson/webhook';
import type { Runnable, RunnableContext } from '../runnable.js';
import { crdKind, migrateStorageVersion } from './migrate.js';

/**
 * Moves a resource's objects to its storage version, in the leader. It waits for the cluster's CRD to have that
 * version, and tries again after a failure. `dependents` are the kinds that these objects own.
 *
 * @example
 * manager.add(new StorageVersionMigrator(CronJob, { dependents: [Job] }));
 */
export class StorageVersionMigrator implements Runnable {
  readonly name: string;
  readonly permissions: readonly Permission[];
  readonly #crd: string;
  readonly #storageVersion: string;
  readonly #dependents: readonly KindRef<KubeObject>[];

  constructor(resource: Resource, { dependents = [] }: { dependents?: readonly KindRef<KubeObject>[] } = {}) {
    if (!isResource(resource))
      throw new TypeError('StorageVersionMigrator needs the result of defineVersions.');
    this.#crd = crdNameOf(resource);
    this.#storageVersion = versionsOf(resource).find(({ storage }) => storage)?.name ?? '';
    this.#dependents = dependents;
    this.name = `migrate ${this.#crd}`;
    this.permissions = [
      // `storedVersions` speaks for the whole cluster, whichever namespaces the operator watches.
      ...[resource, ...dependents].map((kind) =>
        allow(kind, ['get', 'list', 'patch'], { namespaces: 'all' }),
      ),
      allow(crdKind, ['get'], { names: [this.#crd] }),
      allow(crdKind, ['patch'], { names: [this.#crd], subResource: 'status' }),
    ];
  }

  async run({ client, log, signal }: RunnableContext): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        const { spec } = await client.get(crdKind, { name: this.#crd }, { live: true, signal });
        if (!spec.versions.some(({ name, storage }) => storage && name === this.#storageVersion))
          throw new Error(
            `The cluster's CRD does not store ${this.#storageVersion}. Apply the generated one.`,
          );
        const result = await migrateStorageVersion(client, this.#crd, {
          dependents: this.#dependents,
          signal,
        });
        log.info(result, 'Every object is in the storage version');
        return;
      } catch (error) {
        signal.throwIfAborted();
        log.warn(`The migration will be tried again. ${toError(error).message}`);
      }
      await pause(jitteredBackoff(failures, 1000, 600_000), signal);
    }
  }
}

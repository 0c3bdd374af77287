import { withOwner, type Context } from 'keelson';
import { ConfigMap, Secret, Service, StatefulSet } from 'keelson/kinds';
import type { Bug } from '../cases.js';
import {
  buildUser,
  database,
  DatabaseReconciler,
  getStorageClass,
  versionPattern,
  type Database,
} from '../operators/database.js';
import { FirstList } from './first-list.js';

export const databaseBugs: Bug[] = [
  {
    base: database,
    source: 'pravega/zookeeper-operator#454',
    class: 'undesired state',
    summary: 'a new configuration does not restart the pods',
    components: () => [
      new (class extends DatabaseReconciler {
        override annotatePods() {
          return {};
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'rabbitmq/cluster-operator#992',
    class: 'undesired state',
    summary: 'a new storage class is dropped in silence',
    components: () => [
      new (class extends DatabaseReconciler {
        override async chooseStorageClass({ metadata, spec }: Database, { client }: Context<Database>) {
          const set = await client.find(StatefulSet, metadata);
          return set ? getStorageClass(set) : spec.storageClass;
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'mongodb/mongodb-kubernetes-operator#1074',
    class: 'undesired state',
    summary: 'a Secret that gets a new name stays under the old one too',
    components: () => [
      new (class extends DatabaseReconciler {
        override async ownUser(object: Database, { client }: Context<Database>) {
          await client.apply(withOwner(buildUser(object), object), { force: true });
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'K8SPSMDB-742',
    class: 'undesired state',
    summary: "the Service's annotations are set only at its creation",
    components: () => [
      new (class extends DatabaseReconciler {
        override async ownService(object: Database, context: Context<Database>) {
          const old = await context.client.find(Service, object.metadata);
          const serviceAnnotations = old ? old.metadata.annotations : object.spec.serviceAnnotations;
          await super.ownService({ ...object, spec: { ...object.spec, serviceAnnotations } }, context);
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'mongodb/mongodb-kubernetes-operator#1054',
    class: 'operator error',
    summary: 'TLS without an issuer crashes the reconcile',
    components: () => [
      new (class extends DatabaseReconciler {
        override chooseIssuer({ issuer }: { issuer?: { name: string } }) {
          return issuer!.name;
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'mongodb/mongodb-kubernetes-operator#1072',
    class: 'recovery failure',
    summary: 'an invalid version is stored, and fails every reconcile once it is taken back',
    components: () => [
      new (class extends DatabaseReconciler {
        override async chooseCompatibility({ metadata, spec }: Database, { client }: Context<Database>) {
          if (spec.compatibility !== undefined) return spec.compatibility;
          const config = await client.find(ConfigMap, metadata);
          const previous = /compatibility=(.*)/.exec(config?.data?.['server.conf'] ?? '')?.[1] ?? '7.0';
          if (!versionPattern.test(previous)) throw new Error(`Cannot upgrade from version ${previous}.`);
          return '7.0';
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'K8SPXC-896',
    class: 'intermediate state',
    summary: 'the second certificate is made only together with the first',
    components: () => [
      new (class extends DatabaseReconciler {
        override async ownCertificates(
          { metadata }: Database,
          issuer: string,
          { client, own }: Context<Database>,
        ) {
          const getKey = (use: string) => ({
            namespace: metadata.namespace,
            name: `${metadata.name}-tls-${use}`,
          });
          const isNew = !(await client.find(Secret, getKey('clients')));
          for (const key of ['clients', 'peers'].map(getKey))
            if (isNew || (await client.find(Secret, key)))
              await own(Secret.make({ metadata: key, stringData: { issuer } }));
        }
      })(),
    ],
  },
  {
    base: database,
    source: 'elastic/cloud-on-k8s#5249',
    class: 'stale state',
    summary: "a past without the database deletes its user's Secret",
    components: () => [
      new (class extends DatabaseReconciler {
        private readonly firstList = new FirstList();

        override reconcile(object: Database, context: Context<Database>) {
          return this.firstList.read(object, context.client, (seen) =>
            seen ? super.reconcile(object, context) : context.client.delete(buildUser(object)),
          );
        }
      })(),
    ],
  },
];

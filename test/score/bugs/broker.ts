import { compareQuantities, type Client, type Context } from 'keelson';
import { ConfigMap, Pod, StatefulSet } from 'keelson/kinds';
import type { Bug } from '../cases.js';
import {
  broker,
  BrokerReconciler,
  getSize,
  getTemplateSize,
  growClaims,
  type Broker,
} from '../operators/broker.js';
import { FirstList } from './first-list.js';

export const brokerBugs: Bug[] = [
  {
    base: broker,
    source: 'OT-CONTAINER-KIT/redis-operator#480',
    class: 'recovery failure',
    summary: 'no change is applied while a pod cannot be scheduled, not even its undoing',
    components: () => [
      new (class extends BrokerReconciler {
        override async reconcile(object: Broker, context: Context<Broker>) {
          const set = await context.client.find(StatefulSet, object.metadata);
          if (set && set.status?.readyReplicas !== 1) context.setStatus({ ready: false });
          else await super.reconcile(object, context);
        }
      })(),
    ],
  },
  {
    base: broker,
    source: 'pravega/zookeeper-operator#547',
    class: 'recovery failure',
    summary: 'a broken pod outlives the rollback of its StatefulSet',
    components: () => [
      new (class extends BrokerReconciler {
        override buildStatefulSet(object: Broker) {
          const set = super.buildStatefulSet(object);
          set.spec!.podManagementPolicy = 'OrderedReady';
          return set;
        }
      })(),
    ],
  },
  {
    base: broker,
    source: 'konpyutaika/nifikop#49',
    class: 'intermediate state',
    summary: 'a crash after the new configuration is stored loses the restart',
    components: () => [
      new (class extends BrokerReconciler {
        override async ownConfig(object: Broker, context: Context<Broker>) {
          const { namespace, name } = object.metadata;
          const old = await context.client.find(ConfigMap, object.metadata);
          await super.ownConfig(object, context);
          if (old && old.data?.LOG_LEVEL !== object.spec.logLevel)
            await context.client.deleteAllOf(Pod, { namespace, labels: { app: name } });
        }

        override buildStatefulSet(object: Broker) {
          const set = super.buildStatefulSet(object);
          delete set.spec!.template.metadata!.annotations;
          return set;
        }
      })(),
    ],
  },
  {
    base: broker,
    source: 'rabbitmq/cluster-operator#782',
    class: 'intermediate state',
    summary: 'a crash after the StatefulSet is deleted leaves the claim small',
    components: () => [
      new (class extends BrokerReconciler {
        override async resize(object: Broker, set: StatefulSet | undefined, client: Client) {
          if (!set || compareQuantities(getTemplateSize(set), getSize(object)) >= 0) return false;
          await client.delete(set, { propagationPolicy: 'Orphan' });
          await growClaims(object, client);
          return true;
        }
      })(),
    ],
  },
  {
    base: broker,
    source: 'rabbitmq/cluster-operator#653',
    class: 'stale state',
    summary: 'a past with a smaller volume deletes the StatefulSet',
    components: () => [
      new (class extends BrokerReconciler {
        private readonly firstList = new FirstList();

        override reconcile(object: Broker, context: Context<Broker>) {
          return this.firstList.read(object, context.client, (seen) =>
            super.reconcile(seen ?? object, context),
          );
        }

        override async resize(object: Broker, set: StatefulSet | undefined, client: Client) {
          await growClaims(object, client);
          if (!set || compareQuantities(getTemplateSize(set), getSize(object)) === 0) return false;
          await client.delete(set, { propagationPolicy: 'Orphan' });
          return true;
        }
      })(),
    ],
  },
];

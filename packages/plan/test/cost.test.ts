import assert from 'node:assert/strict';
import { mergePatch, mergePatchType, type Server } from '@keelson/client';
import type { Context } from '@keelson/controller';
import { getInternals } from '@keelson/manager';
import { computeReadiness } from '@keelson/resource';
import { Deployment } from '@keelson/resource/kinds';
import { createHookedManager } from '@keelson/tools';
import { admin, afterTest, kubeconfig, log, namespace, putThing } from '../../../test/support/cluster.js';
import type { Thing } from '../../../test/support/kinds.js';
import { owning, settled } from '../../../test/support/operator.js';
import { Planner } from '../src/planner.js';
import { PlanningServer } from '../src/planning-server.js';

type Reconcile = (thing: Thing, context: Context<Thing>) => Promise<unknown>;

const names = ['a', 'b', 'c', 'd', 'e'];

function buildDeployment(name: string) {
  const labels = { app: name };
  const containers = [{ name: 'nginx', image: 'nginx:1.28', ports: [{ containerPort: 80 }] }];
  const template = { metadata: { labels }, spec: { containers } };
  return Deployment.make({
    metadata: { namespace, name },
    spec: { selector: { matchLabels: labels }, template },
  });
}

function buildManager(reconcile: Reconcile, isPlan: boolean) {
  const options = { kubeconfig, log, cache: { namespaces: [namespace] }, plan: isPlan ? {} : undefined };
  const manager = createHookedManager(options, { isIdle: isPlan });
  afterTest(() => manager.stop());
  return manager.add(owning([Deployment], reconcile, { dryRunSafe: true }));
}

async function converge(reconcile: Reconcile): Promise<void> {
  for (const name of names) await putThing(name);
  const manager = buildManager(reconcile, false);
  await manager.start();
  await settled(manager);
  await manager.stop();
}

/** Plans, and counts the reconciles and the requests for single objects, for each Thing. */
async function countPlan(reconcile: Reconcile): Promise<Record<string, number>> {
  const counts = new Map<string, number>();
  const count = (what: string) => counts.set(what, (counts.get(what) ?? 0) + 1);
  const manager = getInternals(buildManager((...args) => (count('reconcile'), reconcile(...args)), true));
  manager.clusters.get().connection.interpose((server) => ({
    get: (request) => {
      if (request.namespace === namespace) count(`get ${request.resource.kind}`);
      return server.get(request);
    },
    write: (request) => (count(`write ${request.resource.kind}`), server.write(request)),
    list: (...args) => server.list(...args),
    listEach: (...args) => server.listEach(...args),
    watch: (...args) => server.watch(...args),
    readText: (...args) => server.readText(...args),
  }));
  assert.equal((await new Planner(manager, {}).plan()).verdict, 'unchanged');
  return Object.fromEntries([...counts].map(([what, total]) => [what, total / names.length]));
}

/** The objects and arrays that these values keep in memory. */
function countParts(...values: unknown[]): number {
  const parts = new Set(values);
  for (const part of parts)
    for (const child of Object.values(part as object)) if (child instanceof Object) parts.add(child);
  return parts.size;
}

describe('the cost of a plan, for each object', () => {
  const reportReadiness: Reconcile = async ({ metadata }, { own, setCondition }) => {
    const isReady = computeReadiness(await own(buildDeployment(metadata.name))).status === 'Current';
    setCondition({ type: 'Ready', status: isReady ? 'True' : 'False', reason: 'Observed' });
  };

  it('is one reconcile and no request if nothing changes and all is ready', async () => {
    const conditions = [
      { type: 'Available', status: 'True' },
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ];
    const pods = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await converge(reportReadiness);
    for (const deployment of await admin.list(Deployment, { namespace })) {
      const status = { ...pods, conditions, observedGeneration: deployment.metadata.generation };
      await admin.status().patch(deployment, mergePatch({ status }));
    }
    await converge(reportReadiness);
    assert.deepEqual(await countPlan(reportReadiness), { reconcile: 1 });
  });

  it('is one read to look past a rollout, and a dry run only for what the reconciler then writes', async () => {
    await converge(reportReadiness);
    assert.deepEqual(await countPlan(reportReadiness), {
      reconcile: 3,
      'get Deployment': 1,
      'get Thing': 1,
      'write Thing': 1,
    });
  });

  it('is less than one copy of an object that it writes, before and after together', async () => {
    const { connection } = getInternals(buildManager(reportReadiness, true)).clusters.get();
    const kept: unknown[] = [];
    const server = new PlanningServer(connection.streams as Server, {
      onObject: () => undefined,
      onChange: (_, before, after) => kept.push(before, after),
      admit: ({ after }) => Promise.resolve(after),
      onUnchecked: () => undefined,
    });
    const resource = await connection.discovery.resolve(Deployment);
    const patch = { contentType: mergePatchType, body: { spec: { replicas: 2 } } };
    for (const name of names) {
      await admin.apply(buildDeployment(name));
      await server.write({ verb: 'patch', resource, namespace, name, ...patch });
    }
    const [first, rest] = [countParts(kept[0]), countParts(...kept) - countParts(kept[0], kept[1])];
    assert.ok(rest / (names.length - 1) < first, `The others keep ${rest} parts, and one copy has ${first}`);
  });
});

import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { strategicMergePatch } from '@keelson/client';
import { Reconciler, TerminalError, type Context } from '@keelson/controller';
import { checksum, defineResource, embedded, type KubeObject, type ObjectOf } from '@keelson/resource';
import { conditionsSchema, withOwner } from '@keelson/resource';
import { ConfigMap, Deployment, Secret } from '@keelson/resource/kinds';
import { z } from 'zod';
import type { ExploreOptions } from '../../src/index.js';
import { shared } from './shared.js';

const fields = {
  image: z.string(),
  replicas: z.int().min(0).max(2).default(1),
  level: z.enum(['info', 'debug']).default('info'),
  secret: z.literal('tls').optional(),
  metrics: z.object({ enabled: z.boolean(), port: z.literal([9090, 9091]) }),
  resources: embedded('ResourceRequirements').optional(),
};
const group = 'kit.example.com';
const status = z.object({ conditions: conditionsSchema });
const App = defineResource({ group, version: 'v1', kind: 'App', spec: z.object(fields), status });
const Zone = defineResource({ group, version: 'v1', kind: 'Zone', scope: 'Cluster', spec: z.object({}) });
type App = ObjectOf<typeof App>;
type Body = (app: App, context: Context<App>) => unknown;

const spec = { image: 'app:latest', metrics: { enabled: false, port: 9090 as const } };
const to = (changed: object) => ({ replay: [spec, { ...spec, ...changed }] });
const only = (...names: string[]) => ({
  fixed: Object.keys(fields).flatMap((name) => (names.includes(name) ? [] : `spec.${name}`)),
});
const config = (data: Record<string, string>, name = 'a') => ConfigMap.make({ metadata: { name }, data });

function workload(container: object = {}, { replicas = 1, annotations = {} } = {}) {
  const labels = { app: 'a' };
  const containers = [{ name: 'main', image: 'app:1', ...container }];
  const template = { metadata: { labels, annotations }, spec: { containers } };
  return Deployment.make({
    metadata: { name: 'a' },
    spec: { replicas, selector: { matchLabels: labels }, template },
  });
}

function explore(body: Body | (() => Partial<Reconciler<App>>), options: Partial<ExploreOptions<App>>) {
  class Explored extends Reconciler<App> {
    readonly kind = App;
    override readonly owns = [ConfigMap, Deployment];
    override readonly tracks = [Secret];
    async reconcile(app: App, context: Context<App>) {
      await body(app, context);
    }
  }
  const components = () => [Object.assign(new Explored(), body.length === 0 ? (body as () => object)() : {})];
  return shared.env.explore({
    components,
    sample: App.make({ metadata: { name: 'a' }, spec }) as App,
    combine: false,
    ...options,
  });
}

const envFrom = [{ configMapRef: { name: 'a' } }];
const outside = new Set<string>();

const correct: [string, Parameters<typeof explore>[0], Partial<ExploreOptions<App>>][] = [
  [
    'work and clean-up that go on by requeueAfter',
    () => {
      const step = (size: number) => {
        if (outside.size < size) outside.add(`member${outside.size}`);
        else if (outside.size > size) outside.delete(`member${outside.size - 1}`);
        return outside.size === size ? undefined : { requeueAfter: 60_000 };
      };
      return {
        reconcile: async ({ spec: { replicas } }: App) => step(replicas * 3),
        finalize: () => step(0),
      };
    },
    { ...to({ replicas: 2 }), setUp: () => outside.clear(), externalState: () => outside.size },
  ],
  [
    'a missing Secret that is waited for by throwing',
    async ({ spec: { secret } }, { own, track }) => {
      if (secret && !(await track(Secret, { name: secret }))) throw new Error('No Secret');
      await own(config({}));
    },
    to({ secret: 'tls' }),
  ],
  [
    'the default that a create got, and a status that tells an update from a creation',
    async (app, { client, setCondition }) => {
      const { namespace, generation } = app.metadata;
      const old = await client.find(Deployment, app.metadata);
      const made = workload({ image: app.spec.image });
      if (!old) await client.create(withOwner({ ...made, metadata: { namespace, name: 'a' } }, app));
      else {
        const { replicas, template } = made.spec!;
        await client.patch(old, strategicMergePatch({ spec: { replicas, template } }));
      }
      const reason = generation === 1 ? 'Creating' : 'Updating';
      setCondition({ type: 'Ready', status: 'False', reason, message: `Applied generation ${generation!}` });
    },
    to({ image: 'app:2' }),
  ],
  [
    'an image, whose pull policy the server fills in, and which it refuses if empty',
    ({ spec: { image } }, { own }) => own(workload({ image })),
    { replay: [spec, { ...spec, image: 'app:2' }, { ...spec, image: '' }, spec] },
  ],
  [
    'a checksum and a name that depend on the namespace',
    async ({ metadata: { namespace }, spec: { level } }, { own, prune }) => {
      const sum = checksum([namespace, level]);
      await own(config({ level }, `a-${sum.slice(0, 8)}`));
      await own(workload({}, { annotations: { sum } }));
      await prune();
    },
    to({ level: 'debug' }),
  ],
  [
    'a missing Secret that a condition reports',
    async ({ spec: { secret } }, { own, track, setCondition }) => {
      if (secret && !(await track(Secret, { name: secret }))) {
        setCondition({ type: 'Ready', status: 'False', reason: 'NoSecret' });
        return;
      }
      await own(config({}));
      setCondition({ type: 'Ready', status: 'True', reason: 'Applied' });
    },
    to({ secret: 'tls' }),
  ],
  [
    'a change that a condition refuses, though a new object may have the value',
    async ({ metadata, spec: { replicas } }, { own, client, setCondition }) => {
      const isShrinking = replicas < Number((await client.find(ConfigMap, metadata))?.data?.size ?? 0);
      setCondition({ type: 'Ready', status: isShrinking ? 'False' : 'True', reason: 'Size' });
      if (!isShrinking) await own(config({ size: String(replicas) }));
    },
    { replay: [spec, { ...spec, replicas: 0 }, spec] },
  ],
  [
    'a field that matters only once another is on, and the workload is ready',
    async ({ spec: { metrics } }, { own }) => {
      const { status } = await own(workload());
      if (metrics.enabled && status?.readyReplicas) await own(config({ port: String(metrics.port) }));
    },
    { ...to({ metrics: { enabled: false, port: 9091 } }), ...only('metrics') },
  ],
  [
    'a field in "withoutEffect"',
    (_, { own }) => own(config({})),
    { ...to({ level: 'debug' }), withoutEffect: ['spec.level'] },
  ],
];

const faulty: [string, Parameters<typeof explore>[0], Partial<ExploreOptions<App>>, RegExp][] = [
  [
    'an empty reconcile',
    (_) => undefined,
    { ...to({ level: 'debug' }), ...only('level') },
    /A change of spec.level has no effect/,
  ],
  [
    'one that refuses everything',
    (_) => Promise.reject(new TerminalError('no')),
    {},
    /refuses the sample:\n {2}no\n +at /,
  ],
  [
    'a 0 that is taken for unset',
    ({ spec: { replicas } }, { own }) => own(workload({}, { replicas: replicas || 3 })),
    to({ replicas: 0 }),
    /not for 0:\n {2}Deployment <namespace>\/a: spec.replicas is 3, and should be 0/,
  ],
  [
    'an ignored part of an embedded type',
    ({ spec: { resources } }, { own }) => own(workload({ resources: { requests: resources?.requests } })),
    { ...to({ resources: { limits: { cpu: '8', memory: '16Gi' } } }), ...only('resources') },
    /A change of spec.resources.limits has no effect/,
  ],
  [
    'a ConfigMap that changes under running pods',
    ({ spec: { level } }, { own }) => Promise.all([own(config({ level })), own(workload({ envFrom }))]),
    to({ level: 'debug' }),
    /ConfigMap <namespace>\/a changed, and the pods of Deployment <namespace>\/a, which read it, were not restarted/,
  ],
  [
    'a workload that is replaced where it could be changed',
    async ({ metadata, spec: { replicas } }, { own, client }) => {
      const old = await client.find(Deployment, metadata);
      if (old && old.spec.replicas !== replicas) await client.delete(old);
      await own(workload({}, { replicas }));
    },
    to({ replicas: 2 }),
    /Deployment <namespace>\/a was deleted and made again/,
  ],
  [
    'a restart that only the process remembers',
    () => {
      let last: string | undefined;
      return {
        async reconcile({ metadata, spec: { level } }: App, { own, client }: Context) {
          await own(config({ level }));
          const old = (await client.find(Deployment, metadata))?.spec.template.metadata?.annotations?.at;
          const at = !old || (last && last !== level) ? new Date().toISOString() : old;
          last = level;
          const volumeMounts = [{ name: 'config', mountPath: '/etc/app' }];
          const server = workload({ volumeMounts }, { annotations: { at } });
          server.spec!.template.spec!.volumes = [{ name: 'config', configMap: { name: 'a' } }];
          await own(server);
        },
      };
    },
    to({ level: 'debug' }),
    /were not restarted[^]*was down during each change/,
  ],
  [
    'a clean-up that only deleted does',
    () => ({
      reconcile: () => Promise.resolve(void outside.add('record')),
      deleted: () => outside.clear(),
    }),
    { replay: [spec], setUp: () => outside.clear(), externalState: () => outside.size },
    /leaves something behind:\n {2}the external state: it is 1[^]*was down during each change/,
  ],
];

export function describeOracles(): void {
  before(() => shared.env.installCrds([App, Zone]));

  for (const [pattern, body, options] of correct) it(`pass ${pattern}`, () => explore(body, options));
  for (const [fault, body, options, message] of faulty)
    it(`find ${fault}`, () => assert.rejects(explore(body, options), message));

  it('pass a cluster-scoped owner with a dependent in another namespace', async () => {
    class Zones extends Reconciler {
      readonly kind = Zone;
      override readonly owns = [ConfigMap];
      async reconcile({ metadata: { name } }: KubeObject, { own }: Context) {
        await own(ConfigMap.make({ metadata: { namespace: 'default', name }, data: { a: 'b' } }));
      }
    }
    const sample = Zone.make({ metadata: { name: 'a' } });
    await shared.env.explore({ components: () => [new Zones()], sample, replay: [{}], rbac: true });
  });

  it('go from one value to another, report distinct faults together, and print what they covered', async () => {
    const body: Body = async ({ metadata, spec: { replicas } }, { own, client }) => {
      const old = (await client.find(ConfigMap, metadata))?.data?.size;
      await own(config({ size: old === '2' && replicas === 0 ? old : `${replicas}` }));
    };
    const print = mock.method(console, 'log', () => undefined);
    await assert.rejects(
      explore(body, only('replicas', 'level')).finally(() => print.mock.restore()),
      (error: Error) => {
        assert.match(error.message, /^explore found 2 faults\./);
        assert.match(
          error.message,
          /size is "2", and should be "0"\nAfter the sample, then spec.replicas = 2, then spec.replicas = 0\./,
        );
        assert.match(error.message, /A change of spec.level has no effect/);
        return true;
      },
    );
    assert.match(String(print.mock.calls[0]?.arguments[0]), /^explore tried 5 of 5 single changes/);
  });
}

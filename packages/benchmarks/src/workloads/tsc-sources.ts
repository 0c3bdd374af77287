/** A resource and its reconciler. Field names differ by kind, so that tsc cannot reuse its work. */
export function resourceSource(kind: string): string {
  return `
import { changed, conditionsSchema, defineResource, index, mergePatch, Reconciler, watch } from 'keelson';
import type { Context, ObjectOf, Result } from 'keelson';
import { ConfigMap, Deployment, Secret } from 'keelson/kinds';
import * as z from 'zod';

export const ${kind} = defineResource({
  group: 'bench.keelson.dev',
  version: 'v1',
  kind: '${kind}',
  spec: z.object({
    image: z.string(),
    replicas: z.int().min(0).default(1),
    tier: z.enum(['free', 'paid']).optional(),
    secretOf${kind}: z.string(),
    settings: z.record(z.string(), z.string()),
    ports: z.array(z.object({ name: z.string(), containerPort: z.int() })),
    backup: z.object({ schedule: z.string(), keep: z.int().default(7) }).optional(),
  }),
  status: z.object({ readyOf${kind}: z.int().optional(), conditions: conditionsSchema }),
});
export type ${kind} = ObjectOf<typeof ${kind}>;

const bySecret = index(${kind}, (object) => [object.spec.secretOf${kind}]);

export class ${kind}Reconciler extends Reconciler<${kind}> {
  readonly kind = ${kind};
  override readonly owns = [ConfigMap, Deployment];
  override readonly indexes = [bySecret];
  override readonly predicates = [changed(${kind}, (object) => object.spec)];
  override readonly watches = [
    watch(Secret, async ({ metadata: { namespace, name } }, { client }) => {
      const users = await client.list(${kind}, { namespace, index: bySecret.equals(name) });
      return users.map((user) => user.metadata);
    }),
  ];

  async reconcile(object: ${kind}, { client, own, prune, setCondition }: Context): Promise<Result> {
    const { name } = object.metadata;
    const { image, ports, replicas, settings, tier } = object.spec;
    if (!tier) await client.patch(object, mergePatch({ spec: { tier: 'free' } }));
    await own(ConfigMap.make({ metadata: { name }, data: settings }));
    const template = { metadata: { labels: { name } }, spec: { containers: [{ name, image, ports }] } };
    const spec = { replicas, selector: { matchLabels: { name } }, template };
    const server = await own(Deployment.make({ metadata: { name }, spec }));
    await prune();
    await client.status().apply({ ...object, status: { readyOf${kind}: server.status?.readyReplicas ?? 0 } });
    setCondition({ type: 'Ready', status: 'True', reason: 'Applied' });
  }
}
`;
}

export function mainSource(kinds: readonly string[]): string {
  return [
    "import { Manager } from 'keelson';",
    ...kinds.map((kind) => `import { ${kind}Reconciler } from './${kind}.js';`),
    'const manager = new Manager();',
    ...kinds.map((kind) => `manager.add(new ${kind}Reconciler());`),
    'await manager.run();',
  ].join('\n');
}

// Checked by the compiler, never run.
import * as z from 'zod';
import { conditionsSchema, defineResource, findCondition, toCrd, withCondition } from '../src/index.js';
import type {
  Condition,
  Draft,
  Kind,
  KindRef,
  KubeObject,
  ObjectOf,
  Resource,
  Stored,
} from '../src/index.js';
import type { Expect, Same } from './support/types.js';

const Website = defineResource({
  group: 'web.example.com',
  version: 'v1',
  kind: 'Website',
  spec: z.object({ html: z.string(), replicas: z.int().default(1) }),
  status: z.object({ readyReplicas: z.int().optional(), conditions: conditionsSchema }),
});
type Website = ObjectOf<typeof Website>;

const names = { group: 'example.com', version: 'v1' } as const;
const Zone = defineResource({
  ...names,
  kind: 'Zone',
  scope: 'Cluster',
  spec: z.object({ size: z.int().default(1) }),
});
type Zone = ObjectOf<typeof Zone>;
const Marker = defineResource({ ...names, kind: 'Marker' });

export type Checks = [
  Expect<Same<Website['apiVersion'], 'web.example.com/v1'>>,
  Expect<Same<Website['kind'], 'Website'>>,
  Expect<Same<Website['spec'], { html: string; replicas: number }>>,
  Expect<Same<Draft<Website>['spec'], { html: string; replicas?: number }>>,
  Expect<Same<Website['status'], { readyReplicas?: number; conditions?: Condition[] } | undefined>>,
  Expect<Same<Website['metadata']['namespace'], string>>,
  Expect<Same<Stored<Draft<Website>>, Website>>,
  Expect<Same<Zone['metadata']['namespace'], string | undefined>>,
  Expect<Same<Zone['spec'], { size: number }>>,
];

declare const site: Website;
declare function write<T extends KubeObject>(object: T): Stored<T>;

Website satisfies Kind<Website>;
[Website, Zone, Marker] satisfies KindRef[];
for (const resource of [Website, Zone, Marker] satisfies Resource[]) toCrd(resource);
site satisfies Draft<Website>;
findCondition(site, 'Ready') satisfies Condition | undefined;

const conditions = withCondition(site.status?.conditions, { type: 'Ready', status: 'True', reason: 'Up' });
write({ ...site, status: { conditions } }) satisfies Website;

const draft: Draft<Website> = Website.make({ metadata: { name: 'a' }, spec: { html: '' } });
write({ ...draft, spec: { html: 'b' } }).spec.replicas satisfies number;
Zone.make({ metadata: { name: 'a' } });
// @ts-expect-error a draft lacks defaults and a uid
draft satisfies Website;
// @ts-expect-error this spec cannot be left out
Website.make({ metadata: {} });
// @ts-expect-error a misspelt field
Website.make({ metadata: {}, spec: { html: '', replica: 1 } });
// @ts-expect-error a Zone has no status
Zone.make({ metadata: {}, status: {} });
// @ts-expect-error a Marker has no spec
Marker.make({ metadata: {}, spec: {} });
// @ts-expect-error a shape is not a schema
defineResource({ ...names, kind: 'Shape', spec: { size: z.int() } });

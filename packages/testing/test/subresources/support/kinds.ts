import { conditionsSchema, defineResource, toCrd, type ObjectOf } from '@keelson/resource';
import { z } from 'zod';

const identity = { group: 'subresources.example.com', version: 'v1' } as const;

export const Report = defineResource({
  ...identity,
  kind: 'Report',
  spec: z.object({ title: z.string() }),
  status: z.object({
    pages: z.int().optional(),
    editor: z.string().optional(),
    conditions: conditionsSchema,
  }),
});
export type Report = ObjectOf<typeof Report>;

export const Herd = defineResource({
  ...identity,
  kind: 'Herd',
  spec: z.object({ replicas: z.int().default(1) }),
  status: z.object({ replicas: z.int().optional() }),
});

/** With `scale` as well as `status`. */
export const herdCrd = toCrd(Herd);
for (const version of herdCrd.spec.versions) {
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  version.subresources = { status: {}, scale };
}

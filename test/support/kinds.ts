import { conditionsSchema, defineResource, type ObjectOf } from '@keelson/resource';
import { z } from 'zod';

const shape = {
  group: 'test.example.com',
  version: 'v1',
  spec: z.object({ size: z.int().default(1), secret: z.string().optional() }),
  status: z.object({ seen: z.int().optional(), note: z.string().optional(), conditions: conditionsSchema }),
} as const;

export const Thing = defineResource({ ...shape, kind: 'Thing' });
export type Thing = ObjectOf<typeof Thing>;

export const Fleet = defineResource({ ...shape, kind: 'Fleet', scope: 'Cluster' });
export type Fleet = ObjectOf<typeof Fleet>;

let groups = 0;

/** A kind like `Thing` in a group of its own, which is not installed. */
export function newKind(): typeof Thing {
  return defineResource({
    ...shape,
    group: `g${++groups}.example.com`,
    kind: 'Thing',
  }) as unknown as typeof Thing;
}

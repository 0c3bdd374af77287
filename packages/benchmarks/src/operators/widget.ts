import { conditionsSchema, defineResource, type ObjectOf } from 'keelson';
import * as z from 'zod';

export const Widget = defineResource({
  group: 'bench.keelson.dev',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({
    ordinal: z.int(),
    revision: z.int(),
    message: z.string(),
    image: z.string(),
    args: z.array(z.string()),
    ports: z.array(z.object({ name: z.string(), port: z.int() })),
  }),
  status: z.object({
    revision: z.int().optional(),
    configMap: z.string().optional(),
    conditions: conditionsSchema,
  }),
});
export type Widget = ObjectOf<typeof Widget>;

// Checked by the compiler, never run.
import * as z from 'zod';
import * as mini from 'zod/mini';
import { atomic, celRule, embedded, immutable, listMap, listSet, quantitySchema } from '../src/index.js';
import { StatefulSet, type PodTemplateSpec } from '../src/kinds/index.js';
import type { Expect, Same } from './support/types.js';

const ports = z.array(z.object({ name: z.string() }));

export const spec = z.object({
  template: embedded('PodTemplateSpec').describe('The pods.').check(immutable()),
  size: quantitySchema.default('1Gi').check(celRule('true')),
  ports: ports.optional().check(listMap('name')),
});

export type Checks = [
  Expect<
    Same<
      z.output<typeof spec>,
      { template: PodTemplateSpec; size: string | number; ports?: { name: string }[] }
    >
  >,
];

ports.readonly().nullable().check(listMap('name'));
mini.array(mini.object({ name: mini.string() })).check(listMap('name'), immutable());
StatefulSet.make({
  metadata: {},
  spec: { selector: {}, template: {}, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: {} }] },
});
// @ts-expect-error a misspelt key
ports.check(listMap('nam'));
// @ts-expect-error a misspelt key, after optional()
ports.optional().check(listMap('name', 'nam'));
// @ts-expect-error a string is not a list
z.string().check(listSet());
// @ts-expect-error a string is whole already
z.string().check(atomic());
// @ts-expect-error a whole kind is not a part of an object
embedded('Deployment');

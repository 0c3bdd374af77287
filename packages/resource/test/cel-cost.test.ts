import assert from 'node:assert/strict';
import * as z from 'zod';
import { defineResource, findCostlyRules, immutable, listMap, quantitySchema, toCrd } from '../src/index.js';
import { send } from './support/server.js';

const name = z.string().max(8);
const union = z.discriminatedUnion('type', [
  z.object({ type: z.literal('a'), a: name }),
  z.object({ type: z.literal('b') }),
]);
const fields: Record<string, z.ZodType> = {
  'any string': z.string().check(immutable()),
  'a string of 10': z.string().max(10).check(immutable()),
  'a string of 1,000': z.string().max(1000).check(immutable()),
  'an enum': z.enum(['a', 'bcd']).check(immutable()),
  'a time': z.iso.datetime().check(immutable()),
  'a quantity': quantitySchema.check(immutable()),
  'a number': z.int().check(immutable()),
  'a list': z.array(name).check(immutable()),
  'a map': z.record(z.string(), z.int()).check(immutable()),
  'an object': z.object({ a: z.string() }).check(immutable()),
  'a deep optional': z
    .object({ b: z.object({ c: z.int().check(immutable()).optional() }).optional() })
    .optional(),
  'a union': union,
  'a fraction': z.number().min(0.5),
};
const keyed = (field: z.ZodType) => z.array(z.object({ name, field })).check(listMap('name'));
const containers: Record<string, (field: z.ZodType) => z.ZodType> = {
  nothing: (field) => field,
  'any list': keyed,
  'a list of 31': (field) => keyed(field).max(31),
  'a list of 32': (field) => keyed(field).max(32),
  'a map': (field) => z.record(z.string(), z.object({ field })),
  'lists of 2,000 in 2,000': (field) => keyed(keyed(field).max(2000)).max(2000),
};

describe('findCostlyRules', () => {
  it('finds a rule exactly where the server refuses it', async () => {
    const verdicts = new Set<boolean>();
    for (const [container, wrap] of Object.entries(containers)) {
      for (const [field, schema] of Object.entries(fields)) {
        const crd = toCrd(
          defineResource({
            group: 'cost.example.com',
            version: 'v1',
            kind: 'Cost',
            spec: z.object({ it: wrap(schema) }),
          }),
        );
        const { body } = await send(
          'POST',
          '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All',
          crd,
        );
        const isRefused = (body.message ?? '').includes('estimated rule cost exceeds budget');
        const found = [...findCostlyRules(crd.spec.versions[0]!.schema!.openAPIV3Schema!)];
        assert.equal(
          found.length > 0,
          isRefused,
          `${field} in ${container}: ${JSON.stringify(found)} ${body.message ?? ''}`,
        );
        verdicts.add(isRefused);
      }
    }
    assert.equal(verdicts.size, 2);
  });
});

// The manager's suite checks this table against the API server, and the CLI's suite checks its warnings against it.
import { conditionsSchema, defineResource, defineVersions, type Resource } from '@keelson/resource';
import { z } from 'zod';

export interface StatusSchemaCase {
  title: string;
  resource: Resource;
  /** For each served version, the fields for whose absence the server refuses a patch of the conditions alone. */
  blocking: Record<string, string[]>;
}

const conditions = conditionsSchema;
const phase = z.string();

const singleVersions: [title: string, status: z.ZodType, blocking: string[]][] = [
  ['an optional field', z.object({ conditions, phase: phase.optional() }), []],
  ['two required fields', z.object({ conditions, phase, url: z.string() }), ['phase', 'url']],
  ['a field with a default', z.object({ conditions, phase: phase.default('New') }), []],
  ['a nullable field', z.object({ conditions, phase: phase.nullable() }), ['phase']],
  ['required conditions', z.object({ conditions: conditions.unwrap() }), []],
  ['a default of its own', z.object({ conditions, phase }).default({ phase: 'New' }), []],
  [
    'a required object of fields with defaults',
    z.object({ conditions, rollout: z.object({ phase: phase.default('New') }) }),
    ['rollout'],
  ],
  [
    'an optional object with a required field',
    z.object({ conditions, rollout: z.object({ phase }).optional() }),
    [],
  ],
  [
    'an object with a default',
    z.object({ conditions, rollout: z.object({ phase }).default({ phase: 'New' }) }),
    [],
  ],
];

function define<Version extends string>(group: string, version: Version, status: z.ZodType) {
  return defineResource({ group: `${group}.status.example.com`, version, kind: 'Report', status });
}

export const statusSchemaCases: StatusSchemaCase[] = [
  ...singleVersions.map(([title, status, v1], position) => ({
    title,
    resource: define(`case-${position}`, 'v1', status),
    blocking: { v1 },
  })),
  ...(['v1', 'v2'] as const).map((storage) => ({
    title: `a field that only v1 requires, stored as ${storage}`,
    resource: defineVersions({
      hub: define(`stored-${storage}`, 'v2', z.object({ conditions, phase: phase.optional() })),
      spokes: [define(`stored-${storage}`, 'v1', z.object({ conditions, phase }))],
      storage,
      convert: { v1: 'same' },
    }),
    blocking: { v1: ['phase'], v2: [] },
  })),
];

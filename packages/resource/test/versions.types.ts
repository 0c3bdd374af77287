// Checked by the compiler, never run.
import * as z from 'zod';
import { defineResource, defineVersions, type Converters, type ObjectOf } from '../src/index.js';
import type { Expect, Same } from './support/types.js';

const names = { group: 'example.com', kind: 'Disk', status: z.object({ used: z.int() }) } as const;
const spec = z.object({ size: z.int(), speed: z.enum(['slow', 'fast']).default('slow') });
const V1 = defineResource({ ...names, version: 'v1', spec: z.object({ gigabytes: z.int() }) });
const Beta = defineResource({ ...names, version: 'v2beta1', spec });
const V2 = defineResource({ ...names, version: 'v2', spec });

export const Disk = defineVersions({
  hub: V2,
  spokes: [V1, Beta],
  storage: 'v1',
  convert: {
    v1: {
      toHub: ({ spec, status }) => ({ spec: { size: spec.gigabytes, speed: 'slow' }, status }),
      fromHub: ({ metadata, spec, status }) => ({ metadata, spec: { gigabytes: spec.size }, status }),
    },
    v2beta1: 'same',
  },
});

export type Checks = [Expect<Same<ObjectOf<typeof Disk>, ObjectOf<typeof V2>>>];

type Pair = Converters<ObjectOf<typeof V1>, ObjectOf<typeof V2>>;
declare const v1: Pair;
const two = { hub: V2, spokes: [V1], storage: 'v2' } as const;

defineVersions({ ...two, convert: { v1 } });
defineVersions({ hub: V2, spokes: [], storage: 'v2', convert: {} });
// @ts-expect-error a spoke has no converters
defineVersions({ ...two, spokes: [V1, Beta], convert: { v1 } });
// @ts-expect-error converters for a version that is no spoke
defineVersions({ ...two, convert: { v1, v3: v1 } });
// @ts-expect-error one direction is missing
defineVersions({ ...two, convert: { v1: { toHub: v1.toHub } } });
// @ts-expect-error the directions are swapped
defineVersions({ ...two, convert: { v1: { toHub: v1.fromHub, fromHub: v1.toHub } } });
// @ts-expect-error the fields differ
defineVersions({ ...two, convert: { v1: 'same' } });
// @ts-expect-error there is no such version
defineVersions({ ...two, storage: 'v3', convert: { v1 } });
// @ts-expect-error the status is forgotten
defineVersions({ ...two, convert: { v1: { ...v1, fromHub: () => ({ spec: { gigabytes: 1 } }) } } });
// @ts-expect-error a defaulted field is left out, though its readers count on it
(({ status }) => ({ spec: { size: 1 }, status })) satisfies Pair['toHub'];
// @ts-expect-error a converter cannot wait
((object) => Promise.resolve(v1.toHub(object))) satisfies Pair['toHub'];

// With `declaration: true`, each inferred type here needs a name that `keelson` exports.
// It imports no other entry, as a project's API folder need not.
import {
  conditionsSchema,
  defineKind,
  defineResource,
  defineVersions,
  embedded,
  findCondition,
  intOrStringSchema,
  quantitySchema,
  toCrd,
  type ObjectOf,
} from 'keelson';
import { z } from 'zod';

export const Website = defineResource({
  group: 'web.example.com',
  version: 'v1',
  kind: 'Website',
  spec: z.object({
    html: z.string(),
    storage: quantitySchema.default('1Gi'),
    port: intOrStringSchema.optional(),
    selector: embedded('LabelSelector').optional(),
  }),
  status: z.object({ conditions: conditionsSchema }),
});
export type Website = ObjectOf<typeof Website>;

const zone = { group: 'web.example.com', kind: 'Zone', scope: 'Cluster' } as const;
export const Zone = defineVersions({
  hub: defineResource({ ...zone, version: 'v2' }),
  spokes: [defineResource({ ...zone, version: 'v1' })],
  storage: 'v2',
  convert: { v1: 'same' },
});

export const Certificate = defineKind<{ spec: { secretName: string } }>({
  apiVersion: 'cert-manager.io/v1',
  kind: 'Certificate',
});
export const Issuer = defineKind({ apiVersion: 'cert-manager.io/v1', kind: 'Issuer' });

export const sample = Website.make({ metadata: { name: 'sample' }, spec: { html: 'hi' } });
export const issuer = Issuer.make({ metadata: { name: 'sample' } });
export const crd = toCrd(Website);
export const readinessOf = (site: Website) => findCondition(site, 'Ready')?.status;

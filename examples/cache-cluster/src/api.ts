import { conditionsSchema, defineResource, embedded, quantitySchema, type ObjectOf } from 'keelson';
import * as z from 'zod';

/** While this annotation is "true", the operator changes nothing. */
export const pauseAnnotation = 'cache.example.com/paused';

export const CacheCluster = defineResource({
  group: 'cache.example.com',
  version: 'v1',
  kind: 'CacheCluster',
  labels: { 'app.kubernetes.io/part-of': 'cache-operator' },
  annotations: { 'helm.sh/resource-policy': 'keep' },
  spec: z.object({
    replicas: z.int().min(0).max(9).default(1),
    image: z.string().regex(/^\S+$/).max(255).default('valkey/valkey:8'),
    storage: quantitySchema.default('1Gi').describe('For each pod. It may grow, but not shrink.'),
    config: z.record(z.string(), z.string()).default({}).describe('A change restarts the pods.'),
    podTemplate: embedded('PodTemplateSpec', { partial: true })
      .optional()
      .describe('Merged into the pod template. The main container is called "cache".'),
  }),
  status: z.object({
    // With no value at all, kstatus would call a new object ready before the operator has seen it.
    observedGeneration: z.int().default(-1),
    replicas: z.int().default(0),
    selector: z.string().optional(),
    storage: z.string().optional().describe('The capacity of all claims together.'),
    conditions: conditionsSchema,
  }),
  scale: {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  },
});

export type CacheCluster = ObjectOf<typeof CacheCluster>;

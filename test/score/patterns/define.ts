import { conditionsSchema, defineResource, Reconciler } from 'keelson';
import type { Context, KubeObject, NamespacedMeta, Resource, StoredMeta } from 'keelson';
import * as z from 'zod';
import { changing, type Operator } from '../cases.js';
import { api } from '../parts.js';

const statusSchema = z.object({
  id: z.string().optional(),
  readyReplicas: z.int().optional(),
  startedAt: z.iso.datetime().optional(),
  conditions: conditionsSchema,
});

interface Subject<Spec> extends KubeObject {
  metadata: StoredMeta & NamespacedMeta;
  spec: Spec;
  status?: z.output<typeof statusSchema>;
}

interface Pattern<Schema extends z.ZodObject>
  extends
    Pick<Operator, 'name' | 'workloads' | 'setUp' | 'externalState' | 'fixed'>,
    Partial<Pick<Reconciler, 'owns' | 'tracks'>> {
  kind: string;
  scope?: 'Cluster';
  spec: Schema;
  sample: z.input<Schema>;
  /** The crash check's scenario creates the sample, and makes this change. */
  change: Partial<z.input<Schema>>;
  moreScenarios?: Operator['scenarios'];
  reconcile: (object: Subject<z.output<Schema>>, context: Context<Subject<unknown>>) => Promise<void>;
  finalize?: (object: Subject<z.output<Schema>>) => void;
}

/** Makes a kind and a reconciler class for one small, correct pattern. Its sample is named `a`, as the scaffold's is. */
export function definePattern<Schema extends z.ZodObject>(pattern: Pattern<Schema>): Operator {
  const { name, workloads, setUp, externalState, fixed, scope, spec, finalize } = pattern;
  const kind: Resource = defineResource({ ...api, kind: pattern.kind, scope, spec, status: statusSchema });

  class PatternReconciler extends Reconciler {
    readonly kind = kind;
    override readonly owns = pattern.owns ?? [];
    override readonly tracks = pattern.tracks ?? [];

    reconcile(object: KubeObject, context: Context) {
      return pattern.reconcile(object as Subject<z.output<Schema>>, context as Context<Subject<unknown>>);
    }
  }

  return {
    ...{ name, kind, workloads, setUp, externalState, fixed },
    components: () => [Object.assign(new PatternReconciler(), finalize && { finalize })],
    sample: (namespace) => ({
      apiVersion: `${api.group}/${api.version}`,
      kind: pattern.kind,
      metadata: scope ? { name: namespace } : { namespace, name: 'a' },
      spec: pattern.sample,
    }),
    scenarios: [changing(pattern.change), ...(pattern.moreScenarios ?? [])],
  };
}

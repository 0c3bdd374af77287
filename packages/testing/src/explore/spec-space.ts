import { Reconciler } from '@keelson/controller';
import { formatKind, getField, isEqual, isResource, versionsOf, type KubeObject } from '@keelson/resource';
import { safeParse, type $ZodType } from 'zod/v4/core';
import { applyChange, listChanges, toPattern, type Change } from './changes.js';
import type { ExploreOptions } from './options.js';
import { namespacePlaceholder } from './sequence-run.js';
import { findStandIn } from './stand-ins.js';

/** The sample, and the specs that can be made of it. */
export class SpecSpace {
  /** As each run creates it. */
  readonly object: KubeObject;
  /** Its spec. */
  readonly sample: object;
  readonly changes: readonly Change[];
  /** The fields for which the schema suggests no value. */
  readonly withoutValues: string[] = [];
  readonly #schema: $ZodType;

  constructor(options: ExploreOptions) {
    ({ object: this.object, schema: this.#schema } = readSample(options));
    this.sample = getField(this.object, 'spec') as object;
    const { fixed = [], withoutEffect = [] } = options;
    const onNoValue = (field: string): void => void this.withoutValues.push(field);
    this.changes = listChanges(this.#schema, this.sample, fixed, { resolve: findStandIn, onNoValue });
    const patterns = this.changes.flatMap(({ path }) => path.map((_, n) => toPattern(path.slice(0, n + 1))));
    const unknown = withoutEffect.find(
      (each) => ![...patterns, ...fixed, ...this.withoutValues].includes(each),
    );
    if (unknown !== undefined)
      throw new TypeError(
        `"withoutEffect" names ${unknown}, which is no field that explore changes. Give paths such as 'spec.note' or 'spec.users[*].note'.`,
      );
  }

  /** The sample's spec, and then that after each change. It leaves out a change that the schema refuses, or that changes nothing. */
  toSpecs(sequence: readonly Change[]): object[] {
    const specs = [this.sample];
    for (const change of sequence) {
      const last = specs.at(-1) ?? this.sample;
      const next = applyChange(last, change);
      if (!isEqual(next, last) && safeParse(this.#schema, next).success) specs.push(next);
    }
    return specs;
  }

  /** `undefined` for a spec that the schema refuses. */
  withDefaults(spec: object): unknown {
    return safeParse(this.#schema, spec).data;
  }

  /** Whether both are valid, and differ once they have their defaults. */
  differ(a: object, b: object): boolean {
    const [first, second] = [this.withDefaults(a), this.withDefaults(b)];
    return first !== undefined && second !== undefined && !isEqual(first, second);
  }
}

function readSample({ components, sample: given }: ExploreOptions): { object: KubeObject; schema: $ZodType } {
  const draft = typeof given === 'function' ? given(namespacePlaceholder) : given;
  if (typeof components !== 'function' || !getField(draft, 'metadata'))
    throw new TypeError(
      'explore needs { components: () => [new MyReconciler()], sample: MyKind.make({ … }) }.',
    );
  const resource = components()
    .flatMap((each) => (each instanceof Reconciler ? each.kind : []))
    .find((kind) => formatKind(kind) === formatKind(draft));
  const schema = isResource(resource) ? versionsOf(resource)[0]?.spec : undefined;
  if (!resource || !schema) {
    throw new TypeError(
      `Cannot explore a ${formatKind(draft)}: no component reconciles that kind with a schema for its spec. Give a sample of a kind from defineResource or from "keelson create api --from-crd".`,
    );
  }
  const { name = 'sample' } = draft.metadata;
  // A run finds and removes an object outside its namespace by that namespace in the name.
  const key =
    resource.scope === 'Cluster'
      ? { name: name.includes(namespacePlaceholder) ? name : `${name}-${namespacePlaceholder}` }
      : { name, namespace: namespacePlaceholder };
  const { labels, annotations } = draft.metadata;
  const spec = getField(draft, 'spec') ?? {};
  return {
    object: {
      apiVersion: draft.apiVersion,
      kind: draft.kind,
      metadata: { ...key, labels, annotations },
      ...{ spec },
    },
    schema,
  };
}

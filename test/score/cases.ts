// What the benchmark knows of an operator and of a bug, and the scenarios that operators share.
import { mergePatch, type Component, type KubeObject, type Resource } from 'keelson';
import type { ExploreOptions, ScenarioContext } from 'keelson/testing';

/** Gets the operator's sample, not yet created. */
export type Scenario = (sample: KubeObject, context: ScenarioContext) => Promise<void>;

/** A correct operator, with what its author would give the tools. */
export interface Operator extends Pick<ExploreOptions, 'setUp' | 'externalState' | 'fixed'> {
  name: string;
  kind: Resource;
  components: () => Component[];
  sample: (namespace: string) => KubeObject;
  scenarios: Scenario[];
  workloads?: boolean;
}

/** The classes of the two papers, and the tool that is meant for each. */
export const toolOfClass = {
  'undesired state': 'explore',
  'system error': 'explore',
  'operator error': 'explore',
  'recovery failure': 'explore',
  'intermediate state': 'crash check',
  'stale state': 'crash check',
  'unobserved state': 'crash check',
  indirect: 'crash check',
} as const;

/** A published bug, written anew as a deviation from a correct operator. It is tested with that operator's inputs. */
export interface Bug {
  base: Operator;
  /** The public report. */
  source: string;
  class: keyof typeof toolOfClass;
  summary: string;
  components: () => Component[];
}

/** Creates the sample, and then merges each change into its spec. */
export const changing =
  (...changes: object[]): Scenario =>
  async (sample, { client, settled }) => {
    const object = await client.create(sample);
    for (const spec of changes) {
      await settled();
      await client.patch(object, mergePatch({ spec }));
    }
  };

export const deleting: Scenario = async (sample, { client, settled }) => {
  const object = await client.create(sample);
  await settled();
  await client.delete(object);
};

export const recreating: Scenario = async (sample, context) => {
  await deleting(sample, context);
  await context.settled();
  await context.client.create(sample);
};

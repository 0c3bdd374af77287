import { ApiError, type Client } from '@keelson/client';
import type { Crd } from '@keelson/manifests';
import { formatKey, type KubeObject } from '@keelson/resource';
import type { CustomResourceDefinition } from '@keelson/resource/kinds';
import type { TestEnvironment } from '@keelson/testing';

const pageSize = 50;

/**
 * Yields a line for each object in the cluster that the new CRD would refuse or prune. A local API server with that
 * CRD judges them, so CEL rules count, and the cluster is only read.
 */
export async function* findRefusedObjects(
  cluster: Client,
  installed: CustomResourceDefinition,
  crd: Crd,
  getJudge: (crd: Crd) => Promise<TestEnvironment>,
): AsyncGenerator<string> {
  const { group, names, versions } = crd.spec;
  const isServed = ({ name }: { name: string }): boolean =>
    installed.spec.versions.some((old) => old.name === name && old.served);
  for (const version of versions.filter(isServed)) {
    const kind = {
      apiVersion: `${group}/${version.name}`,
      kind: installed.spec.names.kind,
      plural: names.plural,
    };
    let judge: TestEnvironment | undefined;
    for await (const page of cluster.pages(kind, { limit: pageSize })) {
      // Without subresources, a create validates the status too.
      const all = versions.map(({ subresources, ...each }) => ({
        ...withoutTransitionRules(each),
        served: true,
        deprecated: false,
        deprecationWarning: undefined,
      }));
      const { client } = (judge ??= await getJudge({
        ...crd,
        spec: { ...crd.spec, conversion: undefined, versions: all },
      }));
      const verdicts = page.map(async (object) => {
        const { name, labels, annotations } = object.metadata;
        const copy: KubeObject = { ...object, kind: names.kind, metadata: { name, labels, annotations } };
        try {
          await client.create(copy, { dryRun: true, fieldValidation: 'Strict' });
          return [];
        } catch (error) {
          if (!(error instanceof ApiError && [400, 422].includes(error.code))) throw error;
          return `${names.kind} ${formatKey(object.metadata)} (${version.name}): ${(error.status.message ?? '').replace(/^.*?(is invalid|decoding error): /, '')}`;
        }
      });
      yield* (await Promise.all(verdicts)).flat();
    }
  }
}

/** A stored object meets only updates, in which such a rule can let its old value pass. In a create it could not. */
function withoutTransitionRules<T>(version: T): T {
  const isKept = (rule: { optionalOldSelf?: boolean }): boolean => !rule.optionalOldSelf;
  return JSON.parse(JSON.stringify(version), (name, value: unknown) =>
    name === 'x-kubernetes-validations' && Array.isArray(value) ? value.filter(isKept) : value,
  ) as T;
}

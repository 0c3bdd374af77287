import { jsonPatch, type Client, type Logger } from '@keelson/client';
import { readCrds, stripClusterFields, type Crd } from '@keelson/manifests';
import {
  findCondition,
  getField,
  isConditionTrue,
  isResource,
  toCrd,
  type Draft,
  type Resource,
} from '@keelson/resource';
import { CustomResourceDefinition } from '@keelson/resource/kinds';
import { sleep } from '@keelson/timing';
import { changeCrd } from './change-crd.js';
import { eventually } from './eventually.js';

/** A resource from `defineResource`, a CRD object, or the path of a YAML or JSON file or a folder of them. */
export type CrdSource = Resource | Draft<CustomResourceDefinition> | string;

const isCrd = (value: unknown): value is Crd => getField(value, 'kind') === 'CustomResourceDefinition';

export async function loadCrds(sources: readonly CrdSource[], log: Logger): Promise<Crd[]> {
  const given: unknown = sources;
  if (!Array.isArray(given)) throw new TypeError('crds is not an array. Put it in brackets.');
  const loaded = given.map(async (source: unknown, position) => {
    if (typeof source === 'string') return readCrds([source], (message) => log.warn(message));
    if (isResource(source)) return [toCrd(source)];
    if (isCrd(source)) return [source];
    throw new TypeError(
      `crds[${position}] is not a CRD. Give a resource from defineResource, a CustomResourceDefinition, or a path.`,
    );
  });
  return (await Promise.all(loaded)).flat();
}

/** The server compiles one CRD after another. With megabytes of schemas and few cores, that takes minutes. */
const establishTimeout = 300_000;

/** Resolves once every version is served. It applies, as `kubectl apply`'s annotation would not fit a large CRD. */
export async function installCrd(client: Client, crd: Crd, timeout = establishTimeout): Promise<void> {
  const before = await client.find(CustomResourceDefinition, { name: crd.metadata.name ?? '' });
  let stored = await changeCrd(client, before, async () => {
    const options = { force: true, fieldValidation: 'Strict' } as const;
    if (before?.spec.conversion?.webhook && !crd.spec.conversion) {
      // An apply removes only what it owns, and the wiring of a webhook has written parts of the conversion.
      const spec = { ...crd.spec, conversion: before.spec.conversion };
      const kept = await client.apply(stripClusterFields({ ...crd, spec }), options);
      await client.patch(kept, jsonPatch([{ op: 'remove', path: '/spec/conversion' }]));
    }
    return client.apply(stripClusterFields(crd), options);
  });
  const { name } = stored.metadata;
  for (const deadline = performance.now() + timeout; !isConditionTrue(stored, 'Established');) {
    const names = findCondition(stored, 'NamesAccepted');
    if (names?.status === 'False')
      throw new Error(`The CRD ${name} is not established: ${names.message ?? ''}. Check its names.`);
    if (performance.now() > deadline)
      throw new Error(
        `The API server has not established the CRD ${name} within ${timeout} ms. It may be overloaded: check its log.`,
      );
    await sleep(10);
    stored = await client.get(CustomResourceDefinition, { name });
  }
  const { group, names, versions } = stored.spec;
  for (const version of versions.filter(({ served }) => served)) {
    const kind = { apiVersion: `${group}/${version.name}`, kind: names.kind };
    await eventually(() => client.find(kind, { namespace: 'default', name: 'keelson-probe' }), {
      interval: 10,
      timeout,
    });
  }
}

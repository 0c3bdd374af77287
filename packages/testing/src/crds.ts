import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { sleep, type Client } from '@keelson/client';
import {
  findCondition,
  isConditionTrue,
  isResource,
  toCrd,
  type Draft,
  type Resource,
} from '@keelson/resource';
import { CustomResourceDefinition } from '@keelson/resource/kinds';
import { parseAllDocuments } from 'yaml';
import { eventually } from './eventually.js';

/** A resource from `defineResource`, a CRD object, or the path of a YAML or JSON file or a folder of them. */
export type CrdSource = Resource | Draft<CustomResourceDefinition> | string;

export async function loadCrds(sources: readonly CrdSource[]): Promise<Draft<CustomResourceDefinition>[]> {
  const loaded = sources.map(async (source) =>
    typeof source === 'string' ? readCrds(source) : [isResource(source) ? toCrd(source) : source],
  );
  return (await Promise.all(loaded)).flat();
}

async function readCrds(path: string): Promise<Draft<CustomResourceDefinition>[]> {
  const isFolder = (await stat(path)).isDirectory();
  const files = isFolder
    ? (await readdir(path)).filter((name) => /\.(ya?ml|json)$/.test(name)).map((name) => join(path, name))
    : [path];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8')));
  const documents = texts.flatMap((text) =>
    parseAllDocuments(text).map((document) => document.toJS() as { kind?: string } | null),
  );
  const crds = documents.filter((document) => document?.kind === 'CustomResourceDefinition');
  if (crds.length === 0) throw new Error(`${path} holds no CustomResourceDefinition. Check the path.`);
  return crds as Draft<CustomResourceDefinition>[];
}

/** Resolves once every version is served. It applies, as `kubectl apply`'s annotation would not fit a large CRD. */
export async function installCrd(client: Client, crd: Draft<CustomResourceDefinition>): Promise<void> {
  const { status, ...intent } = crd;
  let stored = await client.apply(intent, { force: true, fieldValidation: 'Strict' });
  const { name } = stored.metadata;
  for (const deadline = performance.now() + 30_000; !isConditionTrue(stored, 'Established');) {
    const names = findCondition(stored, 'NamesAccepted');
    if (names?.status === 'False' || performance.now() > deadline) {
      throw new Error(
        `The CRD ${name} is not established: ${names?.message ?? 'the server gave no reason'}. Check its names.`,
      );
    }
    await sleep(10);
    stored = await client.get(CustomResourceDefinition, { name });
  }
  const { group, names, versions } = stored.spec;
  for (const version of versions.filter(({ served }) => served)) {
    const kind = { apiVersion: `${group}/${version.name}`, kind: names.kind };
    await eventually(() => client.find(kind, { namespace: 'default', name: 'keelson-probe' }), {
      interval: 10,
    });
  }
}

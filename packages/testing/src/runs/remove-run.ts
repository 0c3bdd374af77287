import { mergePatch } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import type { ClusterAdmin } from '../cluster-admin.js';
import { eventually } from '../eventually.js';
import { ignoreUnserved } from '../ignore-unserved.js';
import type { TouchedObjects } from './touched-objects.js';

/** Deletes all that a run made. With its operator gone, nothing else would remove the finalizers. */
export async function removeRun(
  access: ClusterAdmin,
  namespace: string,
  touched: TouchedObjects,
): Promise<void> {
  const objects = (await touched.objects()).flatMap(({ now, earlier }) => (now && !earlier ? now : []));
  const discard = async (object: StoredObject): Promise<void> => {
    if (object.metadata.finalizers?.length)
      await access.client.patch(object, mergePatch({ metadata: { finalizers: [] } })).catch(() => undefined);
    await access.discard(object);
  };
  await Promise.all(objects.map(discard));
  await access.discard({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  // A Namespace or a CRD takes a while to go, and the next run would find it in the place of its own.
  const sharedNames = objects.filter(({ metadata }) => !touched.isNamedAfterRun(metadata));
  for (const object of sharedNames.filter(({ metadata }) => metadata.namespace === undefined))
    await eventually(
      async () => !(await access.client.find(object, object.metadata).catch(ignoreUnserved)),
    ).catch(() => undefined);
}

import { isForbidden, mergePatch, type Client } from '@keelson/client';
import { CustomResourceDefinition } from '@keelson/resource/kinds';
import { eventually } from './eventually.js';

const marker = 'keelson-probe';

/**
 * Resolves once the API server serves by the spec that `write` stores. The server learns of a changed CRD from a
 * watch, and does not say when. So a marker is put among the accepted names afterwards: the server takes it out
 * again when the same watch has come that far.
 */
export async function changeCrd(
  client: Client,
  before: CustomResourceDefinition | undefined,
  write: () => Promise<CustomResourceDefinition>,
): Promise<CustomResourceDefinition> {
  const written = await write();
  const { name, generation } = written.metadata;
  if (!before || before.metadata.generation === generation) return written;

  const categories = [...(written.spec.names.categories ?? []), marker];
  try {
    await client.status().patch(written, mergePatch({ status: { acceptedNames: { categories } } }));
  } catch (error) {
    // The change is stored all the same.
    if (isForbidden(error)) return written;
    throw error;
  }
  return eventually(
    async () => {
      const stored = await client.get(CustomResourceDefinition, { name });
      if (!stored.status?.acceptedNames?.categories?.includes(marker)) return stored;
      throw new Error(`The API server has not taken up the change to the CRD ${name}. Check its log.`);
    },
    { interval: 10 },
  );
}

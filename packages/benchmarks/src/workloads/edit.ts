import type { Client } from 'keelson';
import type { Observer } from '../cluster/observer.js';
import { nameOf, setRevision } from '../cluster/widgets.js';

/** The milliseconds from sending a spec change to seeing the status that answers it. */
export async function timeEdit(
  client: Client,
  observer: Observer,
  { namespace, ordinal, revision }: { namespace: string; ordinal: number; revision: number },
): Promise<number> {
  const sentAt = performance.now();
  const [seenAt] = await Promise.all([
    observer.revision(nameOf(ordinal), revision),
    setRevision(client, namespace, ordinal, revision),
  ]);
  return seenAt - sentAt;
}

import { admin, namespace, putThing } from '../support/cluster.js';
import { Thing } from '../support/kinds.js';

export const namesUpTo = (count: number) => Array.from({ length: count }, (_, n) => `n${n}`);

export async function putThings(names: string[], size: number): Promise<void> {
  for (let from = 0; from < names.length; from += 20)
    await Promise.all(names.slice(from, from + 20).map((name) => putThing(name, { size })));
}

/** Follows the test's Things through one watch, which is far cheaper than listing them again and again. */
export function followThings() {
  const things = new Map<string, Thing>();
  const subscription = admin
    .watch(Thing, { namespace })
    .subscribe(({ object }) => things.set(object.metadata.name, object));
  const converged = () =>
    [...things.values()].filter(({ metadata, status }) => status?.seen === metadata.generation);
  return { things, converged, stop: () => subscription.unsubscribe() };
}

import { AssertionError } from 'node:assert';
import { groupOf, isResource, versionsOf, toCrd, type KubeObject, type Resource } from '@keelson/resource';
import { findLoss, type Trip } from './find-loss.js';

/**
 * What `assertRoundTrips` takes.
 *
 * @example
 * await assertRoundTrips(Disk, { samples: [DiskV1.make({ metadata: {}, spec: { gigabytes: 1 } })], runs: 1000 });
 */
export interface RoundTripOptions {
  /** Objects of any version, which are checked first. Their defaults are filled in. */
  samples?: readonly KubeObject[] | undefined;
  /** How many objects are generated for each spoke and direction. Default: 200. */
  runs?: number | undefined;
  /** The same seed gives the same objects. Default: 1. */
  seed?: number | undefined;
  /** Leaves out generated objects that a CEL rule or a webhook would refuse. */
  skip?: ((object: KubeObject) => boolean) | undefined;
}

function tripsOf(resource: Resource): Trip[] {
  const [hub, ...spokes] = isResource(resource) ? versionsOf(resource) : [];
  if (!hub || spokes.length === 0) {
    throw new TypeError('assertRoundTrips needs the result of defineVersions, with at least one spoke.');
  }
  // The generator counts on schemas that a CRD can express.
  toCrd(resource);
  return spokes.flatMap((spoke) => [
    { resource, from: spoke, via: hub },
    { resource, from: hub, via: spoke },
  ]);
}

function fail({ resource, from, via }: Trip, loss: string, source: string, object: KubeObject): never {
  throw new AssertionError({
    message: [
      `${resource.kind} does not survive ${from.name} → ${via.name} → ${from.name}: ${loss}`,
      `${source}: ${JSON.stringify(object)}`,
    ].join('\n'),
  });
}

/**
 * Checks that objects of each spoke come back unchanged from the hub, and the hub's from each spoke, and that
 * on the way they fit the other version's schema. It needs no server.
 *
 * @example
 * it('converts without loss', () => assertRoundTrips(Disk));
 */
export async function assertRoundTrips(resource: Resource, options: RoundTripOptions = {}): Promise<void> {
  const { samples = [], runs = 200, seed = 1, skip } = options;
  const trips = tripsOf(resource);
  if (!Number.isInteger(runs) || runs < (samples.length > 0 ? 0 : 1)) {
    throw new TypeError(`runs is ${runs}. Give a positive integer, or 0 to check only samples.`);
  }
  for (const [position, sample] of samples.entries()) {
    const starting = trips.filter(({ from }) => sample.apiVersion === `${groupOf(resource)}/${from.name}`);
    if (starting.length === 0 || sample.kind !== resource.kind) {
      throw new TypeError(
        `samples[${position}] is a ${sample.apiVersion} ${sample.kind}. Give a version of ${resource.kind}.`,
      );
    }
    for (const trip of starting) {
      const loss = findLoss(trip, sample);
      if (loss) fail(trip, loss, `samples[${position}]`, sample);
    }
  }
  if (runs === 0) return;

  // Loaded here, so that other tests do not wait for fast-check.
  const { search } = await import('./search.js');
  for (const trip of trips) {
    const found = search(trip, { runs, seed, skip });
    if (found) fail(trip, found.loss, `Generated with seed ${seed}`, found.object);
  }
}

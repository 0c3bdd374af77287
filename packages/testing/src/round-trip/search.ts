import { clone, groupOf, type KubeObject } from '@keelson/resource';
import fc from 'fast-check';
import { Generators } from './generators.js';
import { findLoss, type Trip } from './find-loss.js';

interface SearchOptions {
  runs: number;
  seed: number;
  skip: ((object: KubeObject) => boolean) | undefined;
}

function objectsOf({ resource, from }: Trip): fc.Arbitrary<KubeObject> {
  const subject = `${resource.kind} ${from.name}`;
  const generators = new Generators(subject);
  const metadata = fc.record(
    {
      name: fc.constant('generated'),
      labels: fc.constant({ 'example.com/label': 'kept' }),
      annotations: fc.constant({ 'example.com/annotation': 'kept' }),
    },
    { requiredKeys: ['name'], noNullPrototype: true },
  );
  const fields = {
    apiVersion: fc.constant(`${groupOf(resource)}/${from.name}`),
    kind: fc.constant(resource.kind),
    metadata,
    spec: from.spec ? generators.of(from.spec, 'spec') : fc.constant(undefined),
    status: from.status
      ? fc.option(generators.of(from.status, 'status'), { nil: undefined })
      : fc.constant(undefined),
  };
  return fc.record(fields, { noNullPrototype: true });
}

/** Looks for an object that does not survive the trip, and shrinks it to a small one. */
export function search(
  trip: Trip,
  { runs, seed, skip }: SearchOptions,
): { object: KubeObject; loss: string } | undefined {
  const property = fc.property(objectsOf(trip), (object) => {
    fc.pre(!skip?.(clone(object)));
    return findLoss(trip, object) === undefined;
  });
  const { failed, counterexample, errorInstance } = fc.check(property, { numRuns: runs, seed });
  if (!failed) return undefined;
  if (!counterexample) {
    throw new Error(
      `skip leaves too few objects of ${trip.resource.kind} ${trip.from.name}. Narrow the schema, or give samples and runs: 0.`,
    );
  }
  const [object] = counterexample;
  const loss = findLoss(trip, object);
  if (loss) return { object, loss };
  throw new Error(
    `${trip.resource.kind} failed a round trip once but not twice. Check that skip does not throw and that the converters are pure.`,
    { cause: errorInstance },
  );
}

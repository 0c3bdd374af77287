import fc from 'fast-check';
import type { Change } from './changes.js';

const longestSequence = 5;

/** Each single change, then a change of that field to its next value, and then back to the sample's. */
export function listSingleSequences(changes: readonly Change[], seed: number): Change[][] {
  const paths = [...new Set(changes.map(({ path }) => path))];
  const [shuffled = []] = fc.sample(fc.shuffledSubarray(paths, { minLength: paths.length }), {
    seed,
    numRuns: 1,
  });
  const ranked = shuffled.flatMap((path) => {
    const ofField = changes.filter((change) => change.path === path);
    const values = ofField.filter(({ restores }) => !restores);
    return values.map((change, rank) => ({
      rank,
      sequence: [
        change,
        values[(rank + 1) % values.length] ?? change,
        ...ofField.filter(({ restores }) => restores),
      ],
    }));
  });
  // One change of every field comes before a second of any, so that a small budget reaches them all.
  return ranked.sort((a, b) => a.rank - b.rank).map(({ sequence }) => [...new Set(sequence)]);
}

/** Without end. */
export function* generateLongerSequences(changes: readonly Change[], seed: number): Generator<Change[]> {
  if (changes.length === 0) return;
  const longer = fc.array(fc.constantFrom(...changes), { minLength: 2, maxLength: longestSequence });
  for (let batch = 0; ; batch++)
    yield* fc.sample(fc.noBias(longer), { seed: seed * 1000 + batch, numRuns: 100 });
}

import fc from 'fast-check';
import type { Change } from './changes.js';

const longestSequence = 5;

/**
 * Each single change, then a change of that field to its next value, and then back to the sample's. A round has one
 * change of every field, so that a small budget reaches them all.
 */
export function listSingleRounds(changes: readonly Change[], seed: number): Change[][][] {
  const paths = [...new Set(changes.map(({ path }) => path))];
  const [shuffled = []] = fc.sample(fc.shuffledSubarray(paths, { minLength: paths.length }), {
    seed,
    numRuns: 1,
  });
  const rounds: Change[][][] = [];
  for (const path of shuffled) {
    const ofField = changes.filter((change) => change.path === path);
    const values = ofField.filter(({ restores }) => !restores);
    for (const [round, change] of values.entries()) {
      const next = values[(round + 1) % values.length] ?? change;
      (rounds[round] ??= []).push([
        ...new Set([change, next, ...ofField.filter(({ restores }) => restores)]),
      ]);
    }
  }
  return rounds;
}

/** Without end. */
export function* generateLongerSequences(changes: readonly Change[], seed: number): Generator<Change[]> {
  if (changes.length === 0) return;
  const longer = fc.array(fc.constantFrom(...changes), { minLength: 2, maxLength: longestSequence });
  for (let batch = 0; ; batch++)
    yield* fc.sample(fc.noBias(longer), { seed: seed * 1000 + batch, numRuns: 100 });
}

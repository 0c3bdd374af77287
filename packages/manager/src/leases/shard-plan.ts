import { hash } from 'node:crypto';

let last = { key: '', digest: digestOf('') };

/** Replicas of different releases work side by side in a rolling update, so this may never change. */
export function shardOf(key: string, count: number): number {
  // Each shard that a replica holds asks about the same key in turn.
  if (key !== last.key) last = { key, digest: digestOf(key) };
  return last.digest % count;
}

function digestOf(key: string): number {
  return Number.parseInt(hash('sha256', key).slice(0, 8), 16);
}

/** A member's fair share. Every member works out the same shares from the same list, and they add up to `count`. */
export function shareOf(
  member: string,
  members: readonly string[],
  count: number,
): { size: number; firstChoice: number } {
  const ranked = [...new Set([member, ...members])].sort();
  const [rank, even, extra] = [
    ranked.indexOf(member),
    Math.floor(count / ranked.length),
    count % ranked.length,
  ];
  // Members look for free shards from different places, so that they seldom race for one.
  return { size: even + Number(rank < extra), firstChoice: rank * even + Math.min(rank, extra) };
}

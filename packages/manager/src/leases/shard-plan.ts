import { hash } from 'node:crypto';

let last = { key: '', digest: hashKey('') };

/** Replicas of different releases work side by side in a rolling update, so this may never change. */
export function chooseShard(key: string, count: number): number {
  // Each shard that a replica holds asks about the same key in turn.
  if (key !== last.key) last = { key, digest: hashKey(key) };
  return last.digest % count;
}

function hashKey(key: string): number {
  return Number.parseInt(hash('sha256', key).slice(0, 8), 16);
}

/** A member's fair share. Every member works out the same shares from the same list, and they add up to `count`. */
export function computeShare(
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
  // Where its run of shards begins when all are free.
  return { size: even + Number(rank < extra), firstChoice: rank * even + Math.min(rank, extra) };
}

/**
 * The free shards that a member should take. They are dealt out by rank to those who lack some, so members
 * with the same view do not race, and what one of them takes does not shift the picks of the others.
 */
export function pickShards(
  member: string,
  members: readonly string[],
  holders: readonly (string | null)[],
): number[] {
  const all = [...new Set([member, ...members])];
  const countMissing = (each: string): number =>
    Math.max(
      0,
      computeShare(each, all, holders.length).size - holders.filter((holder) => holder === each).length,
    );
  const lack = countMissing(member);
  if (lack === 0) return [];
  const dealt = all.reduce((sum, each) => (each < member ? sum + countMissing(each) : sum), 0);
  return holders.flatMap((holder, shard) => (holder === null ? shard : [])).slice(dealt, dealt + lack);
}

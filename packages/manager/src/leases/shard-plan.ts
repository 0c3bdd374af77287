import { hash } from 'node:crypto';

/** The shard of a key. Replicas of different releases work side by side in a rolling update, so the result may never change. */
export function chooseShard(key: string, count: number): number {
  return Number.parseInt(hash('sha256', key).slice(0, 8), 16) % count;
}

/** A member's fair share. Every member works out the same shares from the same list, and they add up to `count`. */
export function computeShare(
  member: string,
  members: readonly string[],
  count: number,
): { size: number; firstChoice: number } {
  const ranked = [...new Set([member, ...members])].sort();
  const rank = ranked.indexOf(member);
  const even = Math.floor(count / ranked.length);
  // The first `extra` members get one shard more.
  const extra = count % ranked.length;
  // `firstChoice` is where the member's run of shards begins when all shards are free.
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

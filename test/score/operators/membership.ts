// A fake of what the servers of a ring know of each other.
import type { ObjectKey } from 'keelson';

type State = 'up' | 'crashing';

class Membership {
  private readonly members = new Map<number, { disk: string; state: State }>();
  private readonly retiredDisks = new Set<string>();

  /** A server cannot start from the disk of one that has left. */
  join(ordinal: number, disk: string): void {
    this.members.set(ordinal, { disk, state: this.retiredDisks.has(disk) ? 'crashing' : 'up' });
  }

  leave(ordinal: number): void {
    const member = this.members.get(ordinal);
    if (member) this.retiredDisks.add(member.disk);
    this.members.delete(ordinal);
  }

  /** In the order of their places on the ring, which is not that of their ordinals. */
  list(): number[] {
    return [1, 2, 0].filter((ordinal) => this.members.has(ordinal));
  }

  describe(): Record<number, State> {
    return Object.fromEntries([...this.members].map(([ordinal, { state }]) => [ordinal, state]));
  }
}

const rings = new Map<string, Membership>();

export function getMembership({ namespace, name }: ObjectKey): Membership {
  const key = `${namespace!}/${name}`;
  if (!rings.has(key)) rings.set(key, new Membership());
  return rings.get(key)!;
}

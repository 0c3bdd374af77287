import type { StoredObject } from '@keelson/resource';
import type { Clock } from '@keelson/timing';

/** How long it is taken for known what the server makes of a body. A webhook or a CRD's default may change at any time. */
export const trustPeriod = 45_000;

interface LastApply {
  digest: string;
  hasConditions: boolean;
}

/**
 * For a cached object, the applies that it is the result of, by field manager and subresource. The cache keeps
 * one object for each uid and version, so a record ends by itself when anyone changes or deletes the object. An object
 * that holds a body just as it was sent shows that by itself, and needs no record.
 */
export class AppliedBodies {
  readonly #records = new WeakMap<StoredObject, Map<string, LastApply & { at: number }>>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Most objects have no record, so the digest is made only for those that do. */
  repeats(cached: StoredObject, slot: string, makeDigest: () => string): boolean {
    const last = this.#records.get(cached)?.get(slot);
    return (
      last !== undefined && this.#clock.monotonic() - last.at < trustPeriod && last.digest === makeDigest()
    );
  }

  note(
    cached: StoredObject,
    slot: string,
    { digest, hasConditions }: LastApply,
    at = this.#clock.monotonic(),
  ): void {
    const applies = this.#records.get(cached) ?? new Map<string, LastApply & { at: number }>();
    this.#records.set(cached, applies.set(slot, { digest, hasConditions, at }));
  }

  /** Keeps the records across a write of this controller's that changed only conditions. */
  carry(from: StoredObject, to: StoredObject): void {
    for (const [slot, apply] of this.#records.get(from) ?? [])
      if (!apply.hasConditions) this.note(to, slot, apply, apply.at);
  }
}

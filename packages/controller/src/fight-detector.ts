import type { StoredObject } from '@keelson/resource';
import { changedPaths, formatChangedPaths } from './changes.js';
import { listOwnedPaths, startsWith, toOwnedPath } from './managed-fields/field-set.js';

/** The same write has to be needed this many more times before it counts as a fight. */
const repeatsInAFight = 10;
const firstDelay = 500;
const maxDelay = 30_000;
/** Well above `maxDelay`, so that two operators that both slow down still see each other. */
const memory = 90_000;
const maxFollowed = 10_000;

/** A write that changed an object. */
export interface Change {
  /** As in `Deployment default/web`. */
  subject: string;
  /** Equal for two writes that ask for the same. */
  digest: string;
  /** Says what was undone, and by whom. `undefined` if the write turns out to have changed nothing. */
  describe: () => string | undefined;
}

/** A reconcile that keeps redoing what someone else undoes. Times are by `performance.now()`. */
export interface Fight {
  description: string;
  since: number;
  lastAt: number;
  delay: number;
}

interface Repeats {
  digest: string;
  count: number;
  lastAt: number;
}

/**
 * Notices a write that is needed again and again although the reconciler asks for the same each time.
 * A reconciler that asks for something new is never slowed down, however often it does.
 */
export class FightDetector {
  /** By subject, the least recently written first. */
  readonly #repeats = new Map<string, Repeats>();
  /** By the key of the reconciled object, the least recently active first. */
  readonly #fights = new Map<string, Fight>();

  get fights(): ReadonlyMap<string, Fight> {
    forgetExpired(this.#fights);
    return this.#fights;
  }

  /** Whether the next repeat is reported, so that it is worth reading who owns the object's fields. */
  isAboutToReport(subject: string): boolean {
    return (this.#repeats.get(subject)?.count ?? 0) >= repeatsInAFight - 1;
  }

  /** How long the next reconcile of this key should wait, in milliseconds. */
  remainingDelay(key: string): number {
    const fight = this.#fights.get(key);
    return fight ? Math.max(0, fight.lastAt + fight.delay - performance.now()) : 0;
  }

  /** Returns a warning when a fight begins, and ever more rarely after that. */
  observe(key: string, { subject, digest, describe }: Change): string | undefined {
    forgetExpired(this.#repeats);
    const earlier = this.#repeats.get(subject);
    if (!earlier && this.#repeats.size >= maxFollowed) return undefined;
    const description = earlier?.digest === digest ? describe() : '';
    if (description === undefined) return undefined;

    const lastAt = performance.now();
    const count = earlier?.digest === digest ? earlier.count + 1 : 0;
    this.#repeats.delete(subject);
    this.#repeats.set(subject, { digest, count, lastAt });
    if (count < repeatsInAFight) return undefined;

    const since = this.fights.get(key)?.since ?? lastAt;
    const delay = Math.min(maxDelay, firstDelay * 2 ** (count - repeatsInAFight));
    this.#fights.delete(key);
    this.#fights.set(key, { description, since, lastAt, delay });
    const isDue = Number.isInteger(Math.log10(count / repeatsInAFight));
    return isDue
      ? `The reconcile of ${key} is in a fight with another writer, and slows down: ${description}`
      : undefined;
  }
}

function forgetExpired(entries: Map<string, { lastAt: number }>): void {
  const oldestKept = performance.now() - memory;
  for (const [id, { lastAt }] of entries) {
    if (lastAt > oldestKept) break;
    entries.delete(id);
  }
}

const sameNameAdvice =
  'If two operators reconcile this kind under one name, give each reconciler its own "name".';

export function describeRecreation(subject: string): string {
  return `${subject} is deleted each time that it is created. ${sameNameAdvice}`;
}

/** Only an object with the reconciler's name in its label is pruned, so whoever creates it uses that name. */
export function describePrune(subject: string, name: string): string {
  return `${subject} is created again under the name "${name}" each time that it is pruned. ${sameNameAdvice}`;
}

/** Returns `undefined` if none of the fields that `isWanted` accepts changed between the two states. */
export function describeRepair(
  subject: string,
  { before, after, managers }: { before: StoredObject; after: StoredObject; managers: readonly string[] },
  fieldManager: string,
  isWanted: (path: string[]) => boolean,
): string | undefined {
  const paths = changedPaths(before, after).filter((path) => path[1] !== 'managedFields' && isWanted(path));
  if (paths.length === 0) return undefined;
  const owners = before.metadata.managedFields ? findOwners(before, paths) : managers;
  const others = owners.filter((name) => name !== fieldManager);
  const advice =
    others.length > 0
      ? 'Stop one of the two from setting it: leave it out of the body, or list it in createOnly.'
      : sameNameAdvice;
  const culprit = formatManagers(others.length > 0 ? others : owners);
  return `${culprit} keeps changing ${formatChangedPaths(after, paths).join(', ')} of ${subject}. ${advice}`;
}

function findOwners(object: StoredObject, paths: readonly string[][]): string[] {
  const entries = (object.metadata.managedFields ?? []).map((entry) => ({
    ...entry,
    owned: listOwnedPaths(entry),
  }));
  const known = entries.flatMap(({ owned }) => owned);
  const contested = paths.map((path) => toOwnedPath(object, path, known));
  const owners = entries.filter(({ owned }) =>
    owned.some((path) => contested.some((other) => startsWith(path, other) || startsWith(other, path))),
  );
  return owners.map(({ manager = '' }) => manager);
}

/** The server does not record who removed a field, or deleted an object. */
function formatManagers(names: readonly string[]): string {
  const quoted = [...new Set(names)].map((name) => JSON.stringify(name));
  return quoted.length > 0 ? `the field manager ${quoted.join(' or ')}` : 'someone';
}

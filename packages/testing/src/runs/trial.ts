import type { WriteRequest } from '@keelson/client';

/** The faults that have a trial for each of the operator's writes. */
export const writeFaults = ['crash', 'before', 'refused', 'lost', 'overtaken'] as const;

/** One way to disturb a run. */
export interface Trial {
  fault: 'none' | (typeof writeFaults)[number] | 'lag' | 'miss' | 'down' | 'stale';
  /** From 1: the operator's write, for `miss` and `down` the scenario's step, and for `stale` its write. `down` at 0 is every step. */
  at: number;
  /** For a fault at a write: its `place`. */
  place?: string;
}

/** One of the operator's writes in a run. */
export interface Write {
  description: string;
  /** Such as `2.patch-Pod.1`, the first patch of a Pod in step 2. Unlike its number, this does not depend on how often a status was written. */
  place: string;
}

export const undisturbed: Trial = { fault: 'none', at: 0 };

export const idOf = ({ fault, at }: Trial): string => (at > 0 ? `${fault}:${at}` : fault);

/** Whether the operator may see only the result of several of the scenario's writes. */
export const isMissingSteps = ({ fault }: Trial): boolean => ['miss', 'down', 'overtaken'].includes(fault);

/** Only a write in the first `steps` steps has a later step that can overtake it. */
export function listWriteTrials({ writes, steps }: { writes: readonly Write[]; steps: number }): Trial[] {
  return writeFaults
    .flatMap((fault) => writes.map(({ place }, n) => ({ fault, at: n + 1, place })))
    .filter(({ fault, place }) => fault !== 'overtaken' || (steps > 0 && parseInt(place, 10) <= steps));
}

/** The place that this request takes after those writes. */
export function findPlace(writes: readonly Write[], step: number, request: WriteRequest): string {
  const { verb, subResource, resource } = request;
  const prefix = `${step}.${[verb, resource.kind, subResource ?? []].flat().join('-')}.`;
  return `${prefix}${writes.filter(({ place }) => place.startsWith(prefix)).length + 1}`;
}

/** Reads an id such as `crash:2.patch-Pod.1`. */
export function parsePlacedId(id: string): Trial | undefined {
  const [, name, place] = /^(\w+):(\d+\.[\w-]+\.\d+)$/.exec(id) ?? [];
  const fault = writeFaults.find((each) => each === name);
  return fault && place ? { fault, at: 0, place } : undefined;
}

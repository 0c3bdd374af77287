// Whether the operator does anything about a change of the spec.
import { findDifferences, getChild } from '@keelson/fields';
import { formatPath as formatField, getField, isEqual, isJsonObject } from '@keelson/resource';
import { differences } from '../runs/end-state.js';
import { toState, type Snapshot } from '../runs/snapshot.js';
import { applyChange, formatChange, formatPath, readStep, toPattern, type Change } from './changes.js';
import { listContexts, measureKinship } from './contexts.js';
import { buildFinding, type Finding } from './finding.js';
import type { Judge } from './judge.js';
import type { SequenceOutcome, Step } from './sequence-run.js';
import type { SpecSpace } from './spec-space.js';

/** The other values that are tried for a field, before it is taken for ignored. */
const mostValues = 4;

export class EffectJudge {
  /** The fields that showed no effect, but may have one: when their time comes, or once the operator is no longer held up. */
  readonly unproven = new Set<string>();
  readonly #judge: Judge;
  readonly #space: SpecSpace;
  /** Patterns of the fields of which, and of whose parts, there is no more to say. */
  readonly #settled: string[];

  constructor(judge: Judge, space: SpecSpace, withoutEffect: readonly string[]) {
    this.#judge = judge;
    this.#space = space;
    this.#settled = [...withoutEffect];
  }

  /** `sequence` is a run that begins with the sample and this change. */
  async judge(change: Change, sequence: SequenceOutcome): Promise<Finding[]> {
    const { sample } = this.#space;
    const pattern = toPattern(change.path);
    if (this.#settled.some((each) => isWithin(pattern, each))) return [];
    const [from, to] = this.#buildPair(sample, change);
    if (!this.#space.differ(from, to)) return [];
    const [before, after] = sequence.steps;
    const isSeen = isEqual(from, sample) && before && after && hasChangedInPlace(before, after);
    if (isSeen || (await this.#hasEffect(from, to, 'runAlone'))) return this.#judgeZero(change, to);

    // A field that is absent or empty may stand for any one value, so the field as a whole has to show an effect.
    const old = change.path.reduce(readStep, this.#space.withDefaults(from));
    const isTelling = [old, change.value].every(isDefinite) && !isReordered(old, change.value);
    const suspects = isTelling ? [change] : this.#listOthers(change);
    const showsIn = async (context: object, method: 'runAlone' | 'runReady'): Promise<boolean> => {
      for (const each of suspects)
        if (await this.#hasEffect(...this.#buildPair(context, each), method)) return true;
      return false;
    };
    if (await showsIn(sample, 'runAlone')) return [];
    // An empty list and none at all are rightly the same.
    if (isEmpty(old) && suspects.every(({ value }) => isEmpty(value))) return [];

    this.#settled.push(pattern);
    let mayHaveOne = false;
    for (const { spec, changes } of listContexts(this.#space, change)) {
      const [step] = (await this.#judge.runReady(this.#buildPair(spec, change)[0])).steps;
      if (!step) continue;
      const isRelated = changes.every((each) => measureKinship(each, change) > 0);
      mayHaveOne ||=
        isRelated && (step.actsOnTime || step.isWaiting || (step.complaints.length > 0 && !step.isReady));
      if (mayHaveOne) break;
      if (await showsIn(spec, 'runReady')) return [];
    }
    if (mayHaveOne) this.unproven.add(pattern);
    if (mayHaveOne) return [];
    const subject = isTelling ? formatChange(change) : `No value of ${formatPath(change.path)}`;
    return [
      {
        summary: `A change of ${pattern} has no effect`,
        details: [
          isTelling
            ? `${subject} changes no dependent, status, Event or external state, and is not refused.`
            : `${subject} changes a dependent, the status, an Event or the external state.`,
        ],
        symptoms: [`no effect: ${pattern}`],
        advice:
          'If that is as it should be, name the field in "withoutEffect". If it acts outside the cluster, give "externalState".',
      },
    ];
  }

  /** The spec without and with the change. Both have the objects that lead to the field. */
  #buildPair(spec: object, change: Change): [object, object] {
    const { path, parents } = change;
    const to = applyChange(spec, change);
    const parent = path.slice(0, -1).reduce(readStep, spec) ?? parents.at(-1);
    const made = applyChange(spec, { ...change, value: 'any' });
    const from = applyChange(made, { ...change, value: readStep(parent, path.at(-1) ?? '') });
    return [from, change.value === undefined ? applyChange(from, change) : to];
  }

  /** Changes of this field and of its parts, those that say most first. */
  #listOthers({ path }: Change): Change[] {
    const pattern = toPattern(path);
    const others = this.#space.changes.filter(
      (each) => !each.restores && isWithin(toPattern(each.path), pattern),
    );
    const isFirstOfField = (each: Change): boolean =>
      others.find((other) => other.path === each.path && isDefinite(other.value)) === each;
    const rank = (each: Change): number => Number(!isDefinite(each.value)) + Number(!isFirstOfField(each));
    return others
      .toSorted((a, b) => rank(a) - rank(b))
      .slice(0, Math.max(mostValues, others.filter(isFirstOfField).length * 2));
  }

  /** A refusal is an effect too. */
  async #hasEffect(from: object, to: object, method: 'runAlone' | 'runReady'): Promise<boolean> {
    if (!this.#space.differ(from, to)) return false;
    const [a, b] = [await this.#judge[method](from), await this.#judge[method](to)];
    if (!a.steps[0] || !b.steps[0]) return method === 'runAlone';
    return differences(this.#readEffects(a), this.#readEffects(b)).length > 0;
  }

  #readEffects({ steps: [step], run }: SequenceOutcome): Map<string, unknown> {
    if (!step) return new Map();
    const { snapshot, complaints, events, requeueAfter, actsOnTime } = step;
    const { random } = this.#judge;
    const left = [...toState(random.mask(run.rests.at(-1)?.snapshot ?? []))];
    return toState(withoutSpec({ ...step, snapshot: random.mask(snapshot) })).set('the rest', {
      complaints: [...new Set(complaints)],
      events,
      requeueAfter: actsOnTime ? [] : requeueAfter,
      left,
    });
  }

  /** Finds a field that is copied for other numbers, but taken for unset when it is 0. */
  async #judgeZero(change: Change, spec: object): Promise<Finding[]> {
    if (change.value !== 0) return [];
    const { sample, changes } = this.#space;
    const numbers = changes.filter(
      ({ path, value }) => path === change.path && typeof value === 'number' && value !== 0,
    );
    const read = async (each: Change): Promise<Step | undefined> =>
      (await this.#judge.runAlone(each.value === 0 ? spec : applyChange(sample, each))).steps[0];
    const [one, two] = numbers;
    if (!one || !two) return [];
    const steps = [await read(one), await read(two), await read(change)];
    const [first, second, zero] = steps.map((step) =>
      step && !step.refusal
        ? Object.fromEntries(
            toState(this.#judge.random.mask(step.snapshot).filter(({ id }) => id !== step.ownerId)),
          )
        : undefined,
    );
    if (!first || !second || !zero || !isEqual(steps[0]?.complaints, steps[2]?.complaints)) return [];
    const copies = findDifferences(first, second)
      .filter(
        ({ before, after }) => String(before) === String(one.value) && String(after) === String(two.value),
      )
      .map(({ path }) => ({ path, value: path.reduce<unknown>(getChild, zero) }));
    if (copies.length === 0 || copies.some(({ value }) => !(Number(value) > 0))) return [];
    const details = copies.map(
      ({ path: [id, ...path], value }) =>
        `${id as string}: ${formatField('', path)} is ${JSON.stringify(value)}, and should be 0`,
    );
    return [
      {
        ...buildFinding(`${toPattern(change.path)} is copied for other numbers, but not for 0`, details),
        advice: 'Write ?? in place of ||, refuse 0 in the schema, or name the field in "withoutEffect".',
      },
    ];
  }
}

function isWithin(pattern: string, parent: string): boolean {
  return pattern === parent || pattern.startsWith(`${parent}.`) || pattern.startsWith(`${parent}[`);
}

function isEmpty(value: unknown): boolean {
  return [undefined, 'null', '""', '[]', '{}'].includes(JSON.stringify(value));
}

function isDefinite(value: unknown): boolean {
  return !isEmpty(value);
}

function isReordered(a: unknown, b: unknown): boolean {
  return Array.isArray(a) && isEqual(a.toReversed(), b);
}

function withoutSpec({ snapshot, ownerId }: Step): Snapshot {
  return snapshot.map((entry) =>
    entry.id === ownerId && isJsonObject(entry.masked)
      ? { ...entry, masked: { ...entry.masked, spec: undefined } }
      : entry,
  );
}

/** Within one run nothing is random, so this also sees a new checksum or time, which two runs cannot compare. */
function hasChangedInPlace(before: Step, after: Step): boolean {
  const read = (step: Step): Map<string, unknown> =>
    new Map(
      withoutSpec(step).map(({ id, object, masked }) => [
        id,
        object && id !== step.ownerId ? { ...object, status: getField(masked, 'status') } : masked,
      ]),
    );
  return differences(read(before), read(after)).length > 0;
}

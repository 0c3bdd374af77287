import { isEqual } from '@keelson/resource';
import fc from 'fast-check';
import { RandomValues } from '../runs/random-values.js';
import { listWriteTrials, type Trial } from '../runs/trial.js';
import { formatChange, type Change } from './changes.js';
import type { Failure } from './describe-results.js';
import { EffectJudge } from './effects.js';
import type { Finding } from './finding.js';
import { Judge } from './judge.js';
import type { ExploreOptions, ExploreReport } from './options.js';
import type { Exploration, SequenceOutcome } from './sequence-run.js';
import { generateLongerSequences, listSingleRounds } from './sequences.js';
import type { SpecSpace } from './spec-space.js';

type Settings = {
  [Name in 'seed' | 'budget' | 'crashes' | 'combine' | 'withoutEffect']: NonNullable<ExploreOptions[Name]>;
};

/** Down during every step. */
const down: Trial = { fault: 'down', at: 0 };
const mostFailures = 10;

/** Every step has to come to rest, so none may overtake another. */
const listCrashes = ({ writes }: SequenceOutcome['run']): Trial[] => listWriteTrials({ writes, steps: 0 });

/** Chooses the sequences, and keeps the distinct failures that they show. */
export class Explorer {
  readonly failures: Failure[] = [];
  readonly #exploration: Exploration;
  readonly #space: SpecSpace;
  readonly #settings: Settings;
  readonly #random = new RandomValues();
  readonly #judge: Judge;
  readonly #effects: EffectJudge;
  readonly #symptoms = new Set<string>();
  readonly #untried: Set<Change>;
  readonly #counts = {
    sequences: 0,
    tried: [] as string[],
    refused: [] as string[],
    unconfirmed: [] as string[],
  };

  constructor(exploration: Exploration, space: SpecSpace, settings: Settings) {
    this.#exploration = exploration;
    this.#space = space;
    this.#settings = settings;
    this.#judge = new Judge(exploration, this.#random);
    this.#effects = new EffectJudge(this.#judge, space, settings.withoutEffect);
    this.#untried = new Set(space.changes.filter(({ restores }) => !restores));
  }

  get report(): ExploreReport {
    return {
      ...this.#counts,
      seed: this.#settings.seed,
      untried: [...this.#untried].map(formatChange),
      withoutValues: this.#space.withoutValues,
      unproven: [...this.#effects.unproven],
      random: this.#random.fields,
    };
  }

  async explore(): Promise<void> {
    const { seed, budget, combine } = this.#settings;
    const { changes, sample } = this.#space;
    const deadline = performance.now() + budget;
    const isOver = (): boolean => performance.now() >= deadline || this.failures.length >= mostFailures;
    // First, as a random value would pass for the effect of a change.
    await this.#judge.repeat(sample);
    await this.#try([]);
    await this.#tryFaults([], [down]);
    // Every sequence begins with the sample.
    const [first] = (await this.#judge.runAlone(sample)).steps;
    if (!first || first.refusal) return;

    const [firsts = [], ...others] = listSingleRounds(changes, seed);
    const carriedOut: Change[][] = [];
    for (const sequence of firsts)
      if (!isOver() && (await this.#trySingle(sequence))) carriedOut.push(sequence);
    for (const sequence of carriedOut) if (!isOver()) await this.#tryFaults(sequence, [down]);
    for (const sequence of others.flat()) if (!isOver()) await this.#trySingle(sequence);
    // What is known to be wrong would turn up in most of them.
    if (!combine || this.failures.length > 0) return;
    for (const sequence of generateLongerSequences(changes, seed)) {
      if (isOver() || this.failures.length > 0) return;
      await this.#try(sequence);
    }
  }

  /** With `crashes`, it tries every fault at every write. */
  async replay(given: readonly object[]): Promise<void> {
    const { sample } = this.#space;
    const specs = given.map((spec) => (isEqual(spec, sample) ? sample : spec));
    const { steps, run } = await this.#judge.run(specs);
    if (run.hasEnded && !steps.some(Boolean))
      throw new Error('The server refuses every spec in "replay", so nothing was checked. Correct them.');
    const findings = await this.#judgeAll(this.#judge, specs, [
      down,
      ...(this.#settings.crashes ? listCrashes(run) : []),
    ]);
    for (const finding of findings) if (this.#isNew(finding)) this.#keep({ finding, sequence: [], specs });
    this.#counts.sequences++;
    this.#untried.clear();
  }

  /** Resolves to whether the sequence's first change was carried out. */
  async #trySingle(sequence: readonly Change[]): Promise<boolean> {
    const [change] = sequence;
    if (!change) return false;
    const isValid = this.#space.toSpecs([change]).length > 1;
    const run = isValid ? await this.#judge.run(this.#space.toSpecs(sequence)) : undefined;
    const isRefused = !run || (run.steps.length > 1 && (!run.steps[1] || run.steps[1].refusal !== undefined));
    if (run) await this.#try(sequence);
    if (!isRefused)
      for (const finding of await this.#effects.judge(change, run)) await this.#note(finding, [change]);
    this.#untried.delete(change);
    this.#counts[isRefused ? 'refused' : 'tried'].push(formatChange(change));
    return !isRefused;
  }

  async #try(sequence: readonly Change[]): Promise<void> {
    const specs = this.#space.toSpecs(sequence);
    for (const finding of await this.#judge.judge(specs)) await this.#note(finding, sequence);
    const seed = this.#settings.seed + this.#counts.sequences++;
    const all = this.#settings.crashes ? listCrashes((await this.#judge.run(specs)).run) : [];
    if (all.length > 0)
      await this.#tryFaults(sequence, fc.sample(fc.noBias(fc.constantFrom(...all)), { seed, numRuns: 1 }));
  }

  async #tryFaults(sequence: readonly Change[], trials: readonly Trial[]): Promise<void> {
    const specs = this.#space.toSpecs(sequence);
    for (const trial of trials)
      for (const finding of await this.#judge.judgeTrial(specs, trial)) await this.#note(finding, sequence);
  }

  /** Keeps a new finding with its shortest sequence, if it shows again in runs that share nothing with the first. */
  async #note(finding: Finding, given: readonly Change[]): Promise<void> {
    if (!this.#isNew(finding)) return;
    const symptoms = finding.symptoms.filter((each) => !this.#symptoms.has(each));
    const isSame = (other: Finding): boolean => other.symptoms.some((each) => symptoms.includes(each));
    const trials = finding.trial ? [finding.trial] : [];
    let sequence = given;
    for (const change of given.length > 1 ? given.toReversed() : []) {
      const shorter = sequence.filter((each) => each !== change);
      const specs = this.#space.toSpecs(shorter);
      const found = finding.trial
        ? await this.#judge.judgeTrial(specs, finding.trial)
        : await this.#judge.judge(specs);
      if (found.some(isSame)) sequence = shorter;
    }
    const specs = this.#space.toSpecs(sequence);
    const again = await this.#judgeAll(new Judge(this.#exploration, this.#random), specs, trials, isSame);
    const confirmed = again.find(isSame);
    if (!confirmed)
      return void this.#counts.unconfirmed.push(`${finding.summary}: ${finding.details[0] ?? ''}`);
    this.#keep({ finding: confirmed, sequence, specs });
    for (const symptom of symptoms) this.#symptoms.add(symptom);
    // The same runs may have shown other faults again too, which then need no runs of their own.
    for (const other of sequence.length === 0 ? again : [])
      if (this.#isNew(other)) this.#keep({ finding: other, sequence, specs });
  }

  /** All that a replay of these specs checks, up to the first finding that is sought. */
  async #judgeAll(
    judge: Judge,
    specs: readonly object[],
    trials: readonly Trial[],
    isSought: (finding: Finding) => boolean = () => true,
  ): Promise<Finding[]> {
    const { changes, sample } = this.#space;
    const findings = await judge.judge(specs);
    for (const trial of trials)
      if (!findings.some(isSought)) findings.push(...(await judge.judgeTrial(specs, trial)));
    const change = changes.find((each) => !each.restores && isEqual(this.#space.toSpecs([each]), specs));
    if (!change || specs.length === 1 || findings.some(isSought)) return findings;
    await judge.repeat(sample);
    const effects = new EffectJudge(judge, this.#space, this.#settings.withoutEffect);
    return [...findings, ...(await effects.judge(change, await judge.run(specs)))];
  }

  #isNew({ symptoms }: Finding): boolean {
    return this.failures.length < mostFailures && symptoms.some((each) => !this.#symptoms.has(each));
  }

  #keep(failure: Failure): void {
    this.failures.push(failure);
    for (const symptom of failure.finding.symptoms) this.#symptoms.add(symptom);
  }
}

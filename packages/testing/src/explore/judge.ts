import { serialize } from 'node:v8';
import { checksum, createMemory, getField } from '@keelson/resource';
import { compareRuns, learnRandomValues } from '../runs/compare-runs.js';
import { compareAcrossPasts } from '../runs/other-past.js';
import type { RandomValues } from '../runs/random-values.js';
import { undisturbed, type Trial } from '../runs/trial.js';
import { compareWithNew, RefusedChanges } from './compare-with-new.js';
import { buildFinding, type Finding } from './finding.js';
import { SequenceRun, type Exploration, type SequenceOutcome, type Step } from './sequence-run.js';
import { keepsThrowing } from './wait-for-rest.js';

/** The runs that are remembered. */
const maxRememberedBytes = 50_000_000;

/** Runs sequences of specs, remembers the runs, and compares them with each other. */
export class Judge {
  readonly random: RandomValues;
  readonly #exploration: Exploration;
  readonly #runs = createMemory<SequenceOutcome>(maxRememberedBytes, (outcome) => serialize(outcome).length);
  readonly #drift = new Set<string>();

  constructor(exploration: Exploration, random: RandomValues) {
    this.#exploration = exploration;
    this.random = random;
  }

  /** Undisturbed. */
  run(specs: readonly object[]): Promise<SequenceOutcome> {
    return this.#remember(['sequence', specs], () => SequenceRun.perform(this.#exploration, specs, {}));
  }

  /** A new object with this spec, whose dependents are then edited and deleted by hand. */
  runAlone(spec: object): Promise<SequenceOutcome> {
    return this.#remember(['alone', spec], () =>
      SequenceRun.perform(this.#exploration, [spec], { drift: this.#drift }),
    );
  }

  /** A new object with this spec, whose workloads become ready even where no controller runs. */
  runReady(spec: object): Promise<SequenceOutcome> {
    const { plane, nodes } = this.#exploration.tools.access.cluster;
    const assumesReady = plane !== undefined && !nodes;
    return this.#remember(['ready', spec], () =>
      SequenceRun.perform(this.#exploration, [spec], { assumesReady }),
    );
  }

  /** Holds the state after each spec against that of an object which only ever had that spec. */
  async judge(specs: readonly object[]): Promise<Finding[]> {
    const { steps, findings: own } = await this.run(specs);
    const findings = [...own];
    const refusals = new RefusedChanges();
    for (const [position, spec] of specs.entries()) {
      const step = steps[position];
      if (!step) continue;
      findings.push(...(await this.#judgeAlone(spec)));
      const [fresh] = (await this.runAlone(spec)).steps;
      if (!fresh) continue;
      const isRefused = refusals.isRefused(spec, step, fresh);
      if (fresh.refusal) continue;
      if (step.refusal && !step.refusal.isDeliberate) {
        const { lines } = step.refusal;
        findings.push(
          buildFinding('The operator does not come to rest', [keepsThrowing, ...lines], lines.slice(0, 1)),
        );
      } else if (!isRefused) {
        const summary = `The state after spec ${position + 1} differs from that of a new object with the same spec`;
        const usual = await this.#readSample();
        findings.push(
          ...(await this.#blame(spec, summary, () => compareWithNew(fresh, step, usual, this.random))),
        );
      }
    }
    return findings;
  }

  /** Holds a run with a fault against the undisturbed one. */
  async judgeTrial(specs: readonly object[], trial: Trial): Promise<Finding[]> {
    const reference = await this.run(specs);
    if (!reference.run.hasEnded) return [];
    const { run, findings } = await SequenceRun.perform(this.#exploration, specs, { trial });
    const known = reference.findings.flatMap(({ symptoms }) => symptoms);
    const own = findings.filter(({ symptoms }) => symptoms.some((each) => !known.includes(each)));
    if (own.length > 0 || !run.hasEnded) return own.map((finding) => ({ ...finding, trial }));

    const compare = (): string[] => compareRuns(reference.run, run, this.random, trial);
    if (compare().length === 0) return [];
    const { run: again } = await SequenceRun.perform(this.#exploration, specs, {});
    if (!again.hasEnded) return [];
    learnRandomValues(this.random, reference.run, again);
    const noise = compareRuns(reference.run, again, this.random, undisturbed);
    if (noise.length > 0) return [buildFinding('Two runs of the same specs end differently', noise)];
    const details = compare();
    return details.length > 0
      ? [{ ...buildFinding('The run differs from an undisturbed one', details), trial }]
      : [];
  }

  /** Runs the spec once more, and learns which values are random. Gives what differs even so. */
  async repeat(spec: object): Promise<string[]> {
    const [first] = (await this.runAlone(spec)).steps;
    const [second] = (await this.run([spec])).steps;
    if (!first || !second) return [];
    this.random.learn(first.snapshot, second.snapshot);
    return compareAcrossPasts(this.random.mask(first.snapshot), this.random.mask(second.snapshot));
  }

  async #judgeAlone(spec: object): Promise<Finding[]> {
    const { findings, repairs, steps } = await this.runAlone(spec);
    const all = [...findings];
    const { refusal } = steps[0] ?? {};
    if (refusal && spec === getField(this.#exploration.sample, 'spec'))
      all.push({
        ...buildFinding('The operator refuses the sample', refusal.lines, refusal.lines.slice(0, 1)),
        advice:
          'If it is right to, give a sample that it takes, make what it needs in "setUp", or start with workloads: true.',
      });
    for (const { summary, isEdit, before, after } of repairs) {
      const compare = (): string[] => {
        const lines = compareAcrossPasts(this.random.mask(before), this.random.mask(after));
        // An operator that made up a value, or took the time, has only the stored one to go by, and may never write that Secret again.
        const readBack = isEdit ? lines.filter((line) => /should be .*<(random \d+|time)>/.test(line)) : [];
        const secrets = readBack.flatMap((line) => /^Secret \S+/.exec(line) ?? []);
        return lines.filter((line) => !readBack.includes(line) && !secrets.some((id) => line.startsWith(id)));
      };
      // A fault in how the operator repairs shows in every dependent alike.
      const symptoms = [`not repaired: ${isEdit ? 'edit' : 'deletion'}`];
      all.push(...(await this.#blame(spec, summary, compare)).map((finding) => ({ ...finding, symptoms })));
    }
    return all;
  }

  /** A difference counts only if two new objects with this spec agree. */
  async #blame(spec: object, summary: string, compare: () => string[]): Promise<Finding[]> {
    if (compare().length === 0) return [];
    const noise = await this.repeat(spec);
    if (noise.length > 0) return [buildFinding('Two runs of the same spec end differently', noise)];
    const details = compare();
    return details.length > 0 ? [buildFinding(summary, details)] : [];
  }

  async #readSample(): Promise<Step | undefined> {
    return (await this.runAlone(getField(this.#exploration.sample, 'spec') as object)).steps[0];
  }

  async #remember(key: unknown, perform: () => Promise<SequenceOutcome>): Promise<SequenceOutcome> {
    const id = checksum(key);
    const known = this.#runs.get(id);
    if (known) return known;
    const outcome = await perform();
    this.#runs.set(id, outcome);
    return outcome;
  }
}

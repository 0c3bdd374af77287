import { jsonDiff, jsonPatch } from '@keelson/client';
import { getField, isConditionTrue, isControlledBy, isMarkedFor, isReleased } from '@keelson/resource';
import { describeObject, type KubeObject, type StoredObject } from '@keelson/resource';
import { toError } from '@keelson/timing';
import type { ScenarioContext } from '../crash/options.js';
import { describeError } from '../runs/describe-error.js';
import { differences, externalStateId } from '../runs/end-state.js';
import type { Ending } from '../runs/operator-log.js';
import { withoutKept } from '../runs/other-past.js';
import { ScenarioRun, type Rest, type RunOutcome, type Script } from '../runs/run.js';
import type { RunTools } from '../runs/run-tools.js';
import { toState, type Snapshot } from '../runs/snapshot.js';
import { undisturbed, type Trial } from '../runs/trial.js';
import { assumeReady, listUnready } from './assume-ready.js';
import { buildFinding, type Finding } from './finding.js';
import { editByHand, isRefusal, listEdits } from './hand-edit.js';
import type { ExploreOptions } from './options.js';
import { isCausedBySpec, isDeliberate, listComplaints, listLeaves } from './refusals.js';
import { findSideEffects } from './side-effects.js';
import { waitForRest } from './wait-for-rest.js';

/** Stands for the namespace of the run, in the sample and in each spec. */
export const namespacePlaceholder = '<namespace>';

/** What all runs of one exploration share. */
export interface Exploration extends Pick<ExploreOptions, 'setUp' | 'invariant'> {
  tools: RunTools;
  sample: KubeObject;
  mayDeletePods: boolean;
}

/** The operator at rest, after one spec. */
export interface Step {
  snapshot: Snapshot;
  /** The masked name of the object whose spec it is. */
  ownerId: string;
  /** What the reconcile ends in: an error by which it refuses or waits, or the server's refusal of a value from the spec. */
  refusal: { isDeliberate: boolean; lines: string[] } | undefined;
  complaints: string[];
  /** With that condition, a complaint is no sign that it stopped early. */
  isReady: boolean;
  isPaused: boolean;
  /** Whether it complains, and looked in vain for an object that the spec names. */
  isWaiting: boolean;
  events: string[];
  requeueAfter: number[];
  /** Whether it wants to run again at a time that it has worked out, as for a schedule. */
  actsOnTime: boolean;
}

export interface SequenceOutcome {
  /** One for each spec, as far as the run came. `undefined` where the server refused the spec. */
  steps: (Step | undefined)[];
  findings: Finding[];
  /** The states before and after each hand edit or deletion of a dependent. */
  repairs: { summary: string; isEdit: boolean; before: Snapshot; after: Snapshot }[];
  run: Omit<RunOutcome, 'touched' | 'error'> & { hasEnded: boolean };
}

export interface SequenceOptions {
  trial?: Trial | undefined;
  /** Edits and deletes each dependent after the last spec. The set remembers those that were tried, which are left out. */
  drift?: Set<string>;
  assumesReady?: boolean;
}

/** A finished Job or Pod is a record of work, which an operator need not make again. A claim in use cannot be deleted. */
const undisturbedKinds = ['Job', 'Pod', 'PersistentVolumeClaim'];
const mostStages = 5;

/** One run, in a namespace of its own: the specs in turn, then drift if asked, then the deletion. */
export class SequenceRun {
  readonly #exploration: Exploration;
  readonly #options: SequenceOptions;
  readonly #outcome: Omit<SequenceOutcome, 'run'> = { steps: [], findings: [], repairs: [] };
  #context!: ScenarioContext;
  #run!: ScenarioRun;
  #object: StoredObject | undefined;
  #draft: KubeObject | undefined;
  /** The summary for whatever fails now. */
  #stage = '';

  private constructor(exploration: Exploration, options: SequenceOptions) {
    this.#exploration = exploration;
    this.#options = options;
  }

  static async perform(
    exploration: Exploration,
    specs: readonly object[],
    options: SequenceOptions,
  ): Promise<SequenceOutcome> {
    const { tools } = exploration;
    const sequence = new SequenceRun(exploration, options);
    const script: Script = {
      isExploring: true,
      beginsAtRest: !exploration.setUp,
      play: (context, run) => sequence.#play(context, run, specs),
      wait: (log) => waitForRest(tools, log, (ending) => sequence.#isRefusal(ending)),
    };
    const { error, touched, ...run } = await ScenarioRun.perform(tools, script, options.trial ?? undisturbed);
    // Before the first spec, it is the test that is broken.
    if (error && !sequence.#stage) throw error;
    if (error) sequence.#report(error);
    return { ...sequence.#outcome, run: { ...run, hasEnded: !error } };
  }

  async #play(context: ScenarioContext, run: ScenarioRun, specs: readonly object[]): Promise<void> {
    [this.#context, this.#run] = [context, run];
    await this.#exploration.setUp?.(context);
    const before = await this.#rest('');
    for (const spec of specs) this.#outcome.steps.push(await this.#apply(spec));
    if (!this.#object) return;
    const last = this.#outcome.steps.at(-1);
    if (last && !last.refusal) await this.#disturbDependents(this.#object, last.snapshot);
    await this.#delete(this.#object, before.snapshot);
  }

  async #apply(spec: object): Promise<Step | undefined> {
    const { sample, invariant, tools, mayDeletePods } = this.#exploration;
    const { client, namespace } = this.#context;
    const { findings, steps } = this.#outcome;
    const text = JSON.stringify({ ...sample, spec }).replaceAll(namespacePlaceholder, namespace);
    const [earlier, before] = [steps.findLast(Boolean), this.#run.rests.at(-1)];
    try {
      this.#object = await this.#write(JSON.parse(text) as KubeObject);
    } catch (error) {
      if (isRefusal(error) && spec !== getField(sample, 'spec')) return undefined;
      this.#stage = '';
      throw error;
    }
    // The next step begins as soon as this one has come to rest.
    const { events } = this.#run.log.step;
    let rest = await this.#rest('The operator does not come to rest');
    for (
      let n = 0;
      this.#options.assumesReady && n < mostStages && listUnready(rest.snapshot).length > 0;
      n++
    ) {
      for (const object of listUnready(rest.snapshot)) await assumeReady(tools.access.client, object);
      rest = await this.#rest(this.#stage);
    }
    const stored = await client.get(this.#object, this.#object.metadata);
    const step = this.#describeStep(rest, stored, events);
    const isCarriedOut = !step.refusal && step.complaints.every((each) => earlier?.complaints.includes(each));
    if (earlier && before && isCarriedOut)
      findings.push(...(await findSideEffects(tools.access.client, before, rest, mayDeletePods)));
    this.#stage = 'The invariant does not hold';
    try {
      if ((await invariant?.(stored, this.#context)) === false)
        findings.push(buildFinding(this.#stage, ['It returned false.']));
    } catch (error) {
      this.#report(toError(error));
    }
    return step;
  }

  /** A patch and no apply, as an apply that drops an object's last field stores a null, which the server refuses. */
  async #write(draft: KubeObject): Promise<StoredObject> {
    const { client } = this.#context;
    const written = await (this.#object && this.#draft
      ? client.patch(this.#object, jsonPatch(jsonDiff({ ...this.#draft }, { ...draft })))
      : client.create(draft));
    this.#draft = draft;
    return written;
  }

  #describeStep({ snapshot }: Rest, owner: StoredObject, events: ScenarioRun['log']['step']['events']): Step {
    const { log, masks } = this.#run;
    const { endings } = log;
    const refusing = endings.find((ending) => this.#isRefusal(ending));
    const error = refusing?.error;
    const complaints = [...listComplaints(owner, events), ...(error ? [error.message] : [])].map((line) =>
      masks.text(line),
    );
    const named = listLeaves(getField(owner, 'spec'));
    return {
      snapshot,
      ownerId: masks.text(describeObject(owner)),
      refusal: error && {
        isDeliberate: isDeliberate(refusing, getField(owner, 'spec')),
        lines: describeError(error).map((line) => masks.text(line)),
      },
      complaints,
      isReady: isConditionTrue(owner, 'Ready'),
      isPaused: Object.entries(getField(owner, 'spec') ?? {}).some(
        ([name, value]) => /pause|suspend/i.test(name) && value === true,
      ),
      isWaiting:
        complaints.length > 0 && endings.some(({ missing }) => missing.some((name) => named.includes(name))),
      events: [...new Set(events.map(({ reason, message }) => masks.text(`${reason}: ${message}`)))].sort(),
      requeueAfter: endings.flatMap(({ requeueAfter }) => requeueAfter ?? []),
      // A poll has a round interval.
      actsOnTime: endings.some(
        ({ requeueAfter, hasReadClock }) =>
          requeueAfter !== undefined && (hasReadClock || (requeueAfter > 1000 && requeueAfter % 100 !== 0)),
      ),
    };
  }

  async #disturbDependents(owner: StoredObject, snapshot: Snapshot): Promise<void> {
    const { access } = this.#exploration.tools;
    const { drift } = this.#options;
    let before = snapshot;
    const record = async (summary: string, isEdit: boolean): Promise<void> => {
      const { snapshot: after } = await this.#rest(summary);
      this.#outcome.repairs.push({ summary, isEdit, before, after });
      before = after;
    };
    for (const { id } of drift ? snapshot : []) {
      const { object: stored, ownOptions } = before.find((entry) => entry.id === id) ?? {};
      const body = stored && this.#run.log.bodies.get(describeObject(stored));
      if (!body || undisturbedKinds.includes(stored.kind)) continue;
      if (!isControlledBy(stored, owner) && !isMarkedFor(stored, owner)) continue;
      const edits = listEdits(withoutKept({ ...body, metadata: stored.metadata }, ownOptions), stored);
      // A name with a hash in it is new for each spec.
      const test = JSON.stringify([id.replace(/[0-9a-f]{5,}/g, ''), edits.map(({ path }) => path)]);
      if (drift?.has(test)) continue;
      drift?.add(test);

      const taken = await editByHand(access.client, stored, edits);
      const fields = taken.map(({ path }) => path.join('.')).join(', ');
      const intact = before;
      if (taken.length > 0) await record(`A hand edit of ${id} (${fields}) is not repaired`, true);
      await access.discard(stored);
      before = intact;
      await record(`The deletion of ${id} is not repaired`, false);
    }
  }

  async #delete(object: StoredObject, before: Snapshot): Promise<void> {
    await this.#context.client.delete(object);
    const { snapshot } = await this.#rest('Deleting the object leaves something behind');
    const pickExternal = (entries: Snapshot): Snapshot => entries.filter(({ id }) => id === externalStateId);
    const problems = [
      ...snapshot
        .filter(
          (entry) =>
            entry.object &&
            entry.isMade &&
            !isReleased(entry.object) &&
            !before.some(({ id }) => id === entry.id),
        )
        .map(({ id }) => `${id} is still there`),
      ...differences(toState(pickExternal(before)), toState(pickExternal(snapshot))),
    ];
    if (problems.length > 0) this.#outcome.findings.push(buildFinding(this.#stage, problems));
  }

  async #rest(stage: string): Promise<Rest> {
    this.#stage = stage;
    await this.#context.settled();
    const rest = this.#run.rests.at(-1);
    if (!rest) throw new Error('The run has not recorded its state.');
    return rest;
  }

  #isRefusal(ending: Ending): boolean {
    const spec = getField(this.#object, 'spec') as object | undefined;
    if (!spec || !ending.error) return false;
    return (
      isDeliberate(ending, spec) ||
      isCausedBySpec(ending.error, spec, getField(this.#exploration.sample, 'spec'))
    );
  }

  #report(error: Error): void {
    const lines = describeError(error).map((line) => this.#run.masks.text(line));
    const cause = lines.find((line) => line.startsWith('Caused by: ')) ?? lines[0] ?? '';
    this.#outcome.findings.push(buildFinding(this.#stage, lines, [cause]));
  }
}

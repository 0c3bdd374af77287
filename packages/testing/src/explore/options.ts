import type { KubeObject, Stored } from '@keelson/resource';
import type { CrashSafetyOptions, ScenarioContext } from '../crash/options.js';

/** The operator that `explore` tries, and how. */
export interface ExploreOptions<T extends KubeObject = KubeObject> extends Omit<
  CrashSafetyOptions,
  'scenario' | 'externalState' | 'only' | 'skip'
> {
  /**
   * A valid object of a kind that one of the components reconciles, from `defineResource` or `fromCrd`. Each run puts it
   * into a namespace of its own. Give a function if its spec has to name that namespace.
   */
  sample: T | ((namespace: string) => T);
  /** The same seed gives the same sequences. Default: 1. */
  seed?: number | undefined;
  /** After this many milliseconds, no further sequence begins. Shrinking a failure takes longer. Default: 60 s. */
  budget?: number | undefined;
  /** Fields that keep the sample's value, such as `'spec.engine'` or `'spec.users[*].name'`. Default: none. */
  fixed?: readonly string[] | undefined;
  /** Fields that rightly change nothing that a test can see, named as in `fixed`. Default: none. */
  withoutEffect?: readonly string[] | undefined;
  /** With false, it ends once each single change has been tried, and the budget may be `Infinity`. Default: true. */
  combine?: boolean | undefined;
  /** Makes what the sample needs, at the start of each run. Reset a fake here too. */
  setUp?: ((context: ScenarioContext) => unknown) | undefined;
  /** Called after each change, once the operator is at rest. It fails by throwing, or by returning `false`. */
  invariant?: ((object: Stored<T>, context: ScenarioContext) => unknown) | undefined;
  /** State outside the cluster, as JSON data. It is compared too, and has to be as it was once the object is deleted. */
  externalState?: ((context: ScenarioContext) => unknown) | undefined;
  /** Runs each sequence a second time, with one of the crash check's faults at one of the writes. Default: false. */
  crashes?: boolean | undefined;
  /** Runs these specs in turn, and generates nothing. A failure prints them. */
  replay?: readonly object[] | undefined;
}

/** What an exploration that passed has tried. */
export interface ExploreReport {
  seed: number;
  /** How many sequences were run. */
  sequences: number;
  /** The single changes that were made, such as `spec.replicas = 0`. */
  tried: string[];
  /** Those that the schema, the server or the operator refused. */
  refused: string[];
  /** Those for which the budget did not last. */
  untried: string[];
  /** The fields that were at most removed, as no valid value is known for them. */
  withoutValues: string[];
  /** The fields that showed no effect, in an operator that acts at set times or waits for another object. */
  unproven: string[];
  /** What went wrong once, but not when it was repeated. */
  unconfirmed: string[];
  /** The fields that differ between runs of one spec, such as a password. Only where their values turn up was compared. */
  random: string[];
}

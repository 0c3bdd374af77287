import type { Client } from '@keelson/client';
import type { Component } from '@keelson/manager';
import type { KubeObject } from '@keelson/resource';
import type { RunOptions } from '../operators.js';

/** What one run of a scenario is given. */
export interface ScenarioContext {
  /** An admin's client. What it writes is compared at the end, and then removed. */
  readonly client: Client;
  /** New for each run, and the only one that the operator caches. Name cluster-scoped objects after it. */
  readonly namespace: string;
  /** Call it between steps. It is called once more at the end. */
  readonly settled: () => Promise<void>;
}

/** The operator and the scenario that `checkCrashSafety` tries. */
export interface CrashSafetyOptions extends RunOptions {
  /** Makes fresh reconcilers, as a restarted process would. Webhooks among them are started once, and never crash. */
  components: () => readonly Component[];
  /** Acts as the operator's user. It is run many times, and has to do the same each time. */
  scenario: (context: ScenarioContext) => Promise<void>;
  /** Removes from an object's copy what rightly depends on timing, such as a count of reconciles. */
  mask?: ((object: KubeObject & Record<string, unknown>) => void) | undefined;
  /** State outside the cluster to compare too, as JSON data. It is asked for at the end of each run, and again while a `requeueAfter` is pending. */
  externalState?: ((context: ScenarioContext) => unknown) | undefined;
  /** Runs one trial, by the id that a failure gives, such as `'crash:3'`. Default: `KEELSON_CRASH_TRIAL`, else all. */
  only?: string | undefined;
  /** Trials or whole faults to leave out, such as `['miss']` where the result rightly depends on every step. */
  skip?: readonly string[] | undefined;
  /** How long each wait for the operator may take, in milliseconds. Default: 10 s. */
  timeout?: number | undefined;
}

/** What a check that passed has tried. */
export interface CrashSafetyReport {
  /** The operator's writes in the undisturbed run. */
  writes: string[];
  /** The ids of the trials that were compared with it. */
  trials: string[];
  /** Those in `skip`, and those that did not apply: the run had fewer writes, or the scenario needs the step that was to be missed. */
  skipped: string[];
  /** Those that ended in another state once, but not each time that they were repeated. */
  unconfirmed: string[];
  /** The fields that differ between undisturbed runs, such as a password. Only where their values turn up was compared. */
  random: string[];
}

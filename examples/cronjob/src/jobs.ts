// A CronJob's Jobs: how they are made, found and read.
import { controllerOf, index, isConditionTrue, withOwner, type Draft } from 'keelson';
import { Job } from 'keelson/kinds';
import type { CronJob } from './api/index.js';

const dueAnnotation = 'batch.example.com/due';

/** By uid, so that a CronJob does not inherit the Jobs of an earlier one of its name. */
export const byOwner = index(Job, (job) => [controllerOf(job)?.uid]);

/** The name follows from the time, so the server refuses a second Job for it. */
export function jobOf(cronJob: CronJob, due: number): Draft<Job> {
  const { namespace, name } = cronJob.metadata;
  const annotations = { [dueAnnotation]: new Date(due).toISOString() };
  const metadata = { namespace, name: `${name}-${due / 60_000}`, annotations };
  return withOwner(Job.make({ metadata, spec: cronJob.spec.job }), cronJob);
}

export function dueTimeOf({ metadata }: Job): number {
  return Date.parse(metadata.annotations?.[dueAnnotation] ?? '') || 0;
}

export function stateOf(job: Job): 'active' | 'succeeded' | 'failed' {
  if (isConditionTrue(job, 'Complete')) return 'succeeded';
  return isConditionTrue(job, 'Failed') ? 'failed' : 'active';
}

/** The finished Jobs that are too old to keep. */
export function beyondHistory(jobs: Job[], history: CronJob['spec']['history']): Job[] {
  const newestFirst = jobs.toSorted((a, b) => dueTimeOf(b) - dueTimeOf(a));
  return (['succeeded', 'failed'] as const).flatMap((state) =>
    newestFirst.filter((job) => stateOf(job) === state).slice(history[state]),
  );
}

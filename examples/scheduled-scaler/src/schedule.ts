// Cron arithmetic, as a pure function. Times are milliseconds since the epoch.
import { CronExpressionParser } from 'cron-parser';
import type { ScheduledScaler } from './api.js';

/** Where a schedule stands at some time. */
export interface Position {
  /** Of the step that was due last. */
  replicas: number;
  since: number;
  /** When the next step is due. */
  until: number;
}

/** Throws if the time zone or a cron expression is invalid. */
export function positionAt({ steps, timeZone }: ScheduledScaler['spec'], now: number): Position {
  // The parser's own complaint about a time zone does not name it.
  new Intl.DateTimeFormat('en', { timeZone });
  const nextSecond = (Math.floor(now / 1000) + 1) * 1000;
  const positions = steps.map(({ cron, replicas }) => {
    // Without a seed, an "H" field would mean another time at each call.
    const options = { tz: timeZone, hashSeed: cron };
    const last = CronExpressionParser.parse(cron, { ...options, currentDate: nextSecond }).prev();
    const next = CronExpressionParser.parse(cron, { ...options, currentDate: now }).next();
    return { replicas, since: last.getTime(), until: next.getTime() };
  });
  const current = positions.reduce((latest, each) => (each.since >= latest.since ? each : latest));
  return { ...current, until: Math.min(...positions.map(({ until }) => until)) };
}

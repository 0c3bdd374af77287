// Cron arithmetic, as pure functions. Times are milliseconds since the epoch.
import { CronExpressionParser, type CronExpression } from 'cron-parser';
import type { FieldError } from 'keelson';
import type { CronJob } from './api/index.js';

type Schedule = CronJob['spec']['schedule'];

function parse({ cron, timeZone = 'UTC' }: Schedule, currentDate: number): CronExpression {
  // Without a seed, an "H" field would mean another time at each call.
  return CronExpressionParser.parse(cron, { tz: timeZone, currentDate, hashSeed: cron });
}

/** The first time that is due after `now`. */
export function nextDue(schedule: Schedule, now: number): number {
  return parse(schedule, now).next().getTime();
}

/** The last time that was due, `now` included. */
export function lastDue(schedule: Schedule, now: number): number {
  const nextSecond = (Math.floor(now / 1000) + 1) * 1000;
  return parse(schedule, nextSecond).prev().getTime();
}

/** What is wrong with a schedule that its schema cannot tell. */
export function scheduleErrors({ cron, timeZone }: Schedule): FieldError[] {
  const errors: FieldError[] = [];
  try {
    // The parser would also take a field for seconds, but Jobs are named by the minute.
    if (!/^(@(hourly|daily|weekly|monthly|yearly)|\S+( +\S+){4})$/.test(cron)) {
      throw new Error('must be five fields, or a name such as @daily');
    }
    nextDue({ cron }, 0);
  } catch (error) {
    errors.push({ field: 'spec.schedule.cron', value: cron, message: (error as Error).message });
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    errors.push({
      field: 'spec.schedule.timeZone',
      value: timeZone,
      message: 'must be an IANA name, such as Europe/Oslo',
    });
  }
  return errors;
}

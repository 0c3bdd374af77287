import { defineVersions, type ObjectOf } from 'keelson';
import { CronJobV1 } from './v1.js';
import { CronJobV2 } from './v2.js';

export { CronJobV1 };

/** v1 has no field for the time zone. Without this, a v1 client that read and wrote an object would erase it. */
const timeZoneAnnotation = 'batch.example.com/time-zone';

/** The kind that the operator works with: v2, with v1 served beside it. */
export const CronJob = defineVersions({
  hub: CronJobV2,
  spokes: [CronJobV1],
  storage: 'v2',
  convert: {
    v1: {
      toHub({ metadata, spec, status }) {
        const { [timeZoneAnnotation]: timeZone, ...annotations } = metadata.annotations ?? {};
        const {
          schedule,
          startingDeadlineSeconds,
          successfulJobsHistoryLimit,
          failedJobsHistoryLimit,
          ...rest
        } = spec;
        return {
          metadata: { annotations },
          spec: {
            ...rest,
            schedule: { cron: schedule, timeZone, deadlineSeconds: startingDeadlineSeconds },
            history: { succeeded: successfulJobsHistoryLimit, failed: failedJobsHistoryLimit },
          },
          status,
        };
      },
      fromHub({ metadata, spec: { schedule, history, ...rest }, status }) {
        const annotations = { ...metadata.annotations };
        if (schedule.timeZone !== undefined) annotations[timeZoneAnnotation] = schedule.timeZone;
        return {
          metadata: { annotations },
          spec: {
            ...rest,
            schedule: schedule.cron,
            startingDeadlineSeconds: schedule.deadlineSeconds,
            successfulJobsHistoryLimit: history.succeeded,
            failedJobsHistoryLimit: history.failed,
          },
          status,
        };
      },
    },
  },
});

export type CronJob = ObjectOf<typeof CronJob>;

import { defineResource, type ObjectOf } from 'keelson';
import * as z from 'zod';
import { columns, common, commonSpec, cron, deadline, keptFailed, keptSucceeded } from './shared.js';

/** The first version: flat, and without a time zone. */
export const CronJobV1 = defineResource({
  ...common,
  version: 'v1',
  deprecated: 'batch.example.com/v1 CronJob is deprecated. Use v2, which has time zones.',
  spec: z.object({
    ...commonSpec,
    schedule: cron,
    startingDeadlineSeconds: deadline,
    successfulJobsHistoryLimit: keptSucceeded,
    failedJobsHistoryLimit: keptFailed,
  }),
  printerColumns: columns('.spec.schedule'),
});

export type CronJobV1 = ObjectOf<typeof CronJobV1>;

import { defineResource } from 'keelson';
import * as z from 'zod';
import { columns, common, commonSpec, cron, deadline, keptFailed, keptSucceeded } from './shared.js';

/** The current version: it groups related fields, and adds a time zone. */
export const CronJobV2 = defineResource({
  ...common,
  version: 'v2',
  spec: z.object({
    ...commonSpec,
    schedule: z.object({
      cron,
      timeZone: z.string().optional().describe('An IANA name, such as Europe/Oslo. Default: UTC.'),
      deadlineSeconds: deadline,
    }),
    history: z.object({ succeeded: keptSucceeded, failed: keptFailed }).prefault({}),
  }),
  printerColumns: columns('.spec.schedule.cron'),
});

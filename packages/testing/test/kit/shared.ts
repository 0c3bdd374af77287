import { defineResource, type ObjectOf } from '@keelson/resource';
import { z } from 'zod';
import { shareEnvironment } from '../../src/index.js';

export const Task = defineResource({
  group: 'kit.example.com',
  version: 'v1',
  kind: 'Task',
  spec: z.object({ phase: z.enum(['Running', 'Stopping', 'Stopped']).default('Running') }),
  status: z.object({
    child: z.string().optional(),
    done: z.boolean().optional(),
    checked: z.string().optional(),
  }),
});
export type Task = ObjectOf<typeof Task>;

export const shared = shareEnvironment({ crds: [Task] });

/** For the suites inside the calling `describe`. */
export function useShared(): void {
  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);
}

import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMap } from '@keelson/resource/kinds';
import { eventually, TestEnvironment } from '../../src/index.js';

/** Two workers run this, and wait for each other in the folder `MEETING_PLACE`. */
export function defineParallelSuite(): void {
  it('has a cluster to itself', async () => {
    const folder = process.env.MEETING_PLACE!;
    const worker = String(process.pid);
    const env = await TestEnvironment.start();
    try {
      await env.client.create(ConfigMap.make({ metadata: { name: 'same-name' }, data: { worker } }));
      writeFileSync(join(folder, worker), '');
      await eventually(() => readdirSync(folder).length === 2, { timeout: 45_000 });
      assert.deepEqual((await env.client.get(ConfigMap, { name: 'same-name' })).data, { worker });
    } finally {
      await env.stop();
    }
  });
}

import assert from 'node:assert/strict';
import { namesUpTo, putThings } from '../../../test/replicas/population.js';
import { Replica, unfencedWrites } from '../../../test/replicas/replica.js';
import { until } from '../../../test/support/until.js';

describe('a leader that is frozen with SIGSTOP past its lease', () => {
  it('begins no further write when it wakes, and later leads again', async () => {
    const start = () =>
      Replica.start({ latency: 300, options: { leaderElection: { name: 'frozen', leaseDuration: 3000 } } });
    const frozen = await start();
    const other = await start();
    await putThings(namesUpTo(60), 1);
    await until(() => frozen.writes().length > 0);
    frozen.process.kill('SIGSTOP');
    await until(() => other.writes().length > 0, 30_000);
    const renewals = frozen.leaseWrites().length;
    frozen.process.kill('SIGCONT');

    await other.end('SIGTERM');
    await until(() => frozen.leaseWrites().length > renewals);
    assert.deepEqual([other.process.exitCode, unfencedWrites([frozen, other], () => 'frozen')], [0, []]);
  });
});

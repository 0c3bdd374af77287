import assert from 'node:assert/strict';
import { ApiError, type ReflectorEvent } from '@keelson/client';
import type { Lease } from '@keelson/resource/kinds';
import { of, concat, NEVER, Subject } from 'rxjs';
import { FakeClock, flush } from '../../../../test/support/fake-clock.js';
import { recordLog } from '../../../../test/support/recorded-log.js';
import type { HeldLease } from '../../src/leases/held-lease.js';
import { LeaderElector } from '../../src/leases/leader-elector.js';
import { resolveTiming } from '../../src/leases/options.js';

/** One Lease in memory. These tests are about timing; leader-election.test.ts has the real server. */
function startElection() {
  const clock = new FakeClock();
  const changes = new Subject<ReflectorEvent>();
  const state = { lease: undefined as Lease | undefined, writes: 0 };
  const store = async (lease: Lease) => {
    if (lease.metadata.resourceVersion !== state.lease?.metadata.resourceVersion)
      throw new ApiError('changed', { code: 409 });
    state.lease = { ...lease, metadata: { ...lease.metadata, resourceVersion: String(++state.writes) } };
    changes.next({ type: 'MODIFIED', object: state.lease });
    return state.lease;
  };

  async function join(identity: string) {
    const replica = { isCutOff: false, held: [] as HeldLease[] };
    const write = (lease: Lease) =>
      replica.isCutOff ? Promise.reject(new Error('unreachable')) : store(lease);
    const client = {
      create: write,
      update: write,
      find: async () => state.lease,
      list: async () => [state.lease],
    } as never;
    const known: ReflectorEvent[] = state.lease ? [{ type: 'ADDED', object: state.lease }] : [];
    const watchLeases = () => concat(of<ReflectorEvent[]>(...known, { type: 'watching' }), changes, NEVER);
    const context = {
      ...resolveTiming('test', {}),
      client,
      watchLeases,
      clock,
      identity,
      namespace: 'a',
      log: recordLog().log,
    };
    const elector = new LeaderElector(context, 'lease', (lease) => replica.held.push(lease));
    await elector.start();
    return Object.assign(replica, { elector });
  }
  return { clock, state, store, join };
}

describe('LeaderElector, with the default timing', () => {
  it('leads at once where there is no Lease, renews it every 2 s, and keeps a second replica out', async () => {
    const { clock, state, join } = startElection();
    const [first, second] = [await join('first'), await join('second')];
    await clock.advance(60_000);
    assert.deepEqual(
      [first.elector.isLeader, second.elector.isLeader, second.elector.leader],
      [true, false, 'first'],
    );
    assert.deepEqual([state.writes, state.lease!.spec.renewTime], [31, '2030-01-01T00:01:00.000000Z']);
  });

  it('steps down 10 s after its last renewal, and is succeeded 15 s after it', async () => {
    const { clock, join, state } = startElection();
    const [first, second] = [await join('first'), await join('second')];
    await clock.advance(2000);
    first.isCutOff = true;
    const leaders = [];
    for (const step of [9999, 1, 4999, 1]) {
      await clock.advance(step);
      leaders.push([first, second].map(({ elector }) => elector.isLeader).join());
    }
    assert.deepEqual(leaders, ['true,false', 'false,false', 'false,false', 'false,true']);
    assert.equal(state.lease!.spec.leaseTransitions, 1);
  });

  it('outlasts an outage that is shorter than its deadline', async () => {
    const { clock, join } = startElection();
    const replica = await join('first');
    replica.isCutOff = true;
    await clock.advance(8500);
    replica.isCutOff = false;
    await clock.advance(30_000);
    assert.deepEqual([replica.elector.isLeader, replica.held.length], [true, 1]);
  });

  it('refuses a write after a freeze, before any timer has fired', async () => {
    const { clock, join } = startElection();
    const [lease] = (await join('first')).held;
    clock.skip(9999);
    lease!.assertHeld();
    clock.skip(1);
    assert.throws(lease!.assertHeld, { name: 'LeaseLostError' });
  });

  it('steps down at its next renewal when the Lease was taken', async () => {
    const { clock, join, state, store } = startElection();
    const replica = await join('first');
    await store({ ...state.lease!, spec: { ...state.lease!.spec, holderIdentity: 'thief' } });
    await clock.advance(2000);
    assert.match(String(replica.held[0]!.signal.reason), /was taken or deleted/);
  });

  for (const hasEnded of [true, false]) {
    it(`on a stop ${hasEnded ? 'hands over at once when its work has ended' : 'lets the Lease run out while work still runs'}`, async () => {
      const { clock, join } = startElection();
      const [first, second] = [await join('first'), await join('second')];
      first.held[0]!.drain = () => Promise.resolve(hasEnded);
      await first.elector.stop();
      await flush();
      assert.equal(second.elector.isLeader, hasEnded);
      await clock.advance(15_000);
      await second.elector.stop();
      assert.deepEqual([second.held.length, clock.timerCount], [1, 0]);
    });
  }
});

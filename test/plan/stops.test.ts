import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { computeReadiness, defineResource, DryRunError, mergePatch, optional } from 'keelson';
import { Job } from 'keelson/kinds';
import { common, operator, page, Part, server, usePlans, type Body } from './apps.js';
import { assertPredicts } from './oracle.js';

describe("a plan's verdicts, and where it stops", () => {
  const { shared, create, run, plan, show } = usePlans();

  it('puts failing before incomplete, and that before a change', async () => {
    await Promise.all(['changes', 'fails', 'refused', 'stops', 'wraps'].map((name) => create(name)));
    const body: Body = async ({ metadata: { name } }, { own }) => {
      await own(page(name));
      if (name === 'fails') throw new Error('A bug');
      if (name === 'stops') throw new DryRunError('It would call the cloud');
      if (name === 'changes') return;
      assert.throws(() => execFileSync('true'), DryRunError);
      if (name === 'refused') await own(page(name, { 'no spaces': '1' }));
      throw new Error('The cloud is down');
    };
    const report = await plan(operator(body));
    assert.deepEqual(
      [report.verdict, ...report.objects.map(({ verdict }) => verdict)],
      ['failing', 'toChange', 'failing', 'failing', 'incomplete', 'incomplete'],
    );
    const stopped = await plan(operator(body), { name: 'stops' });
    assert.equal(stopped.verdict, 'incomplete');
    assert.equal(
      show(stopped),
      `default/stops (App) is incomplete
  + ConfigMap default/stops
  The plan stops here: It would call the cloud.
1 object: 0 unchanged, 0 to change, 1 incomplete, 0 failing. As far as the plan can see, 0 workloads restart.`,
    );
  });

  it('calls an owner incomplete if its dependent is, and the objects of a reconciler that lacks a kind', async () => {
    await create();
    const parent = () => operator((_, { own }) => own(Part.make({ metadata: { name: 'part' } })));
    await run(parent());
    const planWith = (body: Body, fields = {}) =>
      shared.env.plan(parent(), operator(body, { kind: Part, ...fields }), { namespace: shared.namespace });
    const stopping: Body = () => Promise.reject(new DryRunError('It would call the cloud'));
    assert.match(show(await planWith(stopping)), /Its Part default\/part is incomplete[^]*2 incomplete/);
    const Absent = defineResource({ ...common, kind: 'Absent' });
    assert.match(
      show(await planWith(stopping, { owns: [Absent] })),
      /skipped: the cluster does not serve .*Absent.*\. That leaves 1 object incomplete\./,
    );
  });

  it('calls an object incomplete that needs a kind or a version which the release has yet to install', async () => {
    await create();
    const Absent = defineResource({ ...common, kind: 'Absent' });
    const ofAbsent = () => operator(() => Promise.resolve(), { kind: Absent });
    const owning: Body = (_, { own }) => own(Absent.make({ metadata: { name: 'a' } })).catch(() => undefined);
    const reading: Body = (_, { client }) => client.list(Absent);
    for (const reconciler of [operator(owning, { owns: [optional(Absent)] }), operator(reading)]) {
      const report = await shared.env.plan(reconciler, ofAbsent(), { namespace: shared.namespace });
      assert.match(show(report), /does not serve .*Absent.* yet[^]*1 incomplete, 0 failing/);
    }
    assert.equal((await plan(ofAbsent())).verdict, 'unchanged');
    const kind = defineResource({ ...common, kind: 'App', version: 'v2' });
    const { objects } = await plan(operator(reading, { kind }));
    assert.deepEqual(
      objects.map(({ name, verdict }) => [name, verdict]),
      [['shop', 'incomplete']],
    );
  });

  it('looks past a rollout, to tell a status, an error that ends with it, and a failure apart', async () => {
    await create();
    const waiting: Body = async (_, { own }) => {
      if (computeReadiness(await own(server('a'))).status !== 'Current') throw new Error('Not ready');
    };
    const broken: Body = (_, { own }) => own(server('a')).then(() => Promise.reject(new Error('A bug')));
    const reporting: Body = async (_, { own, setStatus }) =>
      setStatus({ note: computeReadiness(await own(server('a'))).status });
    assert.equal((await plan(operator(reporting))).verdict, 'toChange');
    assert.equal((await plan(operator(waiting))).verdict, 'incomplete');
    assert.equal((await plan(operator(broken))).verdict, 'failing');
  });

  it('does not follow a deleted custom resource, and leaves an object alone that only others finalize', async () => {
    const [app, { client }] = [await create(), shared.env];
    await run(operator((_, { own }) => own(Part.make({ metadata: { name: 'part' } }))));
    const pruning = () => operator((_, { prune }) => prune());
    assert.match(show(await plan(pruning())), /Part default\/part takes all .* along[^]*1 incomplete/);
    await client.patch(app, mergePatch({ metadata: { finalizers: ['example.com/other'] } }));
    await client.delete(app);
    assert.equal((await plan(pruning())).verdict, 'unchanged');
    await client.patch(app, mergePatch({ metadata: { finalizers: [] } }));
  });

  it('follows a chain of reconcilers, and stops at a Job and at one that it may not run', async () => {
    await create();
    const job = Job.make({
      metadata: { name: 'a' },
      spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } } },
    });
    const parent = () =>
      operator((_, { own }) => Promise.all([own(job), own(Part.make({ metadata: { name: 'part' } }))]));
    const child = (dryRunSafe: boolean) =>
      operator((_, { own }) => own(page('leaf')), { kind: Part, dryRunSafe });
    const select = { namespace: shared.namespace, name: 'shop' };
    assert.match(
      show(await shared.env.plan(parent(), child(false), select)),
      /^The part reconciler is skipped: it does not declare dryRunSafe\.[^]*Job default\/a has to finish\.\n.*Part default\/part has to become ready/,
    );
    const report = await shared.env.plan(parent(), child(true), select);
    assert.match(show(report), /default\/part \(Part\)\n {2}\+ ConfigMap default\/leaf/);
    assertPredicts(report, await run(parent(), child(true)), 'a chain');
    await assert.rejects(plan(child(false)), /No reconciler may run in a plan/);
  });

  it('gives up on an object that never rests, and narrows by label and by name', async () => {
    await Promise.all([create('a', { tier: 'gold' }), create('b')]);
    let calls = 0;
    const restless = () => operator((_, { own }) => own(page('a', { calls: String(++calls) })));
    assert.match(
      show(await plan(restless(), { selector: 'tier=gold' })),
      /still changes after 10 rounds[^]*1 object: 0 unchanged, 0 to change, 0 incomplete, 1 failing/,
    );
    assert.equal(calls, 10);
    await assert.rejects(plan(restless(), { name: 'c' }), /No reconciler has an object named c/);
    await assert.rejects(plan(restless(), { namespace: 'typo' }), /The namespace typo does not exist/);
    assert.equal((await plan(restless(), { namespace: 'kube-public' })).counts.objects, 0);
  });
});

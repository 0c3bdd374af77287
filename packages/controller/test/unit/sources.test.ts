import assert from 'node:assert/strict';
import type { InformerEvent } from '@keelson/cache';
import { formatKey, type StoredObject } from '@keelson/resource';
import { ConfigMap, Pod, Secret } from '@keelson/resource/kinds';
import { defer, Subject, throwError } from 'rxjs';
import { FakeClock, flush } from '../../../../test/support/fake-clock.js';
import { recordLog } from '../../../../test/support/recorded-log.js';
import { predicate, readDefinition, watch } from '../../src/index.js';
import { Sources } from '../../src/sources/sources.js';
import { Tracker, trackingId } from '../../src/sources/tracker.js';

const object = (kind: string, name: string, metadata = {}) =>
  ({ apiVersion: 'v1', kind, metadata: { name, ...metadata } }) as StoredObject;
const ownedBy = (name: string, kind = 'ConfigMap') => ({
  ownerReferences: [{ apiVersion: 'v1', kind, name, controller: true }],
});

/** Sources of a reconciler of ConfigMaps, over caches that the test feeds. */
function startSources(fields: object, existing: StoredObject[] = []) {
  const [clock, { log, lines }] = [new FakeClock(), recordLog()];
  const changes = new Subject<InformerEvent>();
  const getCache = ({ kind }: { kind: string }) => {
    const ofKind = new Subject<InformerEvent>();
    changes.subscribe((event) => event.object.kind === kind && ofKind.next(event));
    return { changes: ofKind, objects: () => existing.filter((each) => each.kind === kind) } as never;
  };
  const definition = readDefinition({ kind: ConfigMap, name: 'test', ...fields } as never);
  const keys: string[] = [];
  const sources = new Sources(definition, {
    getCache,
    buildClient: () => undefined as never,
    withScope: (request) => request,
    enqueue: ({ key, reason }) => keys.push(formatKey(key) + (reason ? ` (${reason})` : '')),
    log,
    clock,
  });
  sources.start();
  return { sources, keys, clock, lines, emit: (event: InformerEvent) => changes.next(event) };
}

describe('Sources', () => {
  it('gives the objects that are there in slices, and is busy until the last', async () => {
    const { sources, keys } = startSources(
      {},
      Array.from({ length: 250 }, (_, n) => object('ConfigMap', String(n))),
    );
    assert.deepEqual([keys.length, sources.isBusy], [100, true]);
    await flush();
    assert.deepEqual([keys.length, sources.isBusy], [250, false]);
  });

  it('gives the controlling owner of a dependent, before and after an update, if it is of the reconciled kind', () => {
    const { keys, emit } = startSources({ owns: [Secret] });
    emit({
      type: 'updated',
      previous: object('Secret', 'x', ownedBy('a')),
      object: object('Secret', 'x', ownedBy('b')),
    });
    emit({ type: 'added', object: object('Secret', 'y', ownedBy('c', 'Pod')) });
    emit({ type: 'added', object: object('Secret', 'z') });
    assert.deepEqual(keys, ['a', 'b']);
  });

  it('gives an owner once for an update that keeps it', () => {
    const { keys, emit } = startSources({ owns: [Secret] });
    const dependent = object('Secret', 'x', ownedBy('a'));
    emit({ type: 'updated', previous: dependent, object: dependent });
    assert.deepEqual(keys, ['a']);
  });

  it('lets no predicate hold back a deletion', () => {
    const { keys, emit } = startSources({ predicates: [predicate(ConfigMap, () => false)] });
    emit({ type: 'added', object: object('ConfigMap', 'quiet') });
    emit({ type: 'added', object: object('ConfigMap', 'going', { deletionTimestamp: 'now' }) });
    emit({ type: 'deleted', object: object('ConfigMap', 'gone') });
    assert.deepEqual(keys, ['going', 'gone']);
  });

  it('passes the event of a predicate that throws', () => {
    const { keys, emit, lines } = startSources({
      predicates: [predicate(ConfigMap, () => assert.fail('bug'))],
    });
    emit({ type: 'added', object: object('ConfigMap', 'a') });
    assert.deepEqual(
      [keys, lines],
      [['a'], ['error: A predicate threw on ConfigMap a, so the event passes: bug']],
    );
  });

  it('tries a mapping function again after a delay', async () => {
    let calls = 0;
    const { keys, emit, clock, sources } = startSources({
      watches: [watch(Pod, () => (++calls < 3 ? assert.fail('away') : [{ name: 'a' }]))],
    });
    emit({ type: 'added', object: object('Pod', 'x') });
    await flush();
    assert.deepEqual([calls, sources.isBusy], [1, true]);
    await clock.advance(60);
    assert.deepEqual([keys, sources.isBusy], [['a'], false]);
  });

  const byName = ({ metadata }: StoredObject) => [{ name: metadata.name }];
  const pod = (name: string, owner = name) => object('Pod', name, { labels: { owner } });
  const byOwner = ({ metadata }: StoredObject) => [{ name: metadata.labels!.owner! }];

  it('maps other objects at once while 32 fail, never drops those, and logs them with a count', async () => {
    let isBroken = true;
    const map = (value: StoredObject) =>
      isBroken && value.metadata.name !== 'good' ? assert.fail('bug') : byName(value);
    const { emit, clock, keys, lines, sources } = startSources({ watches: [watch(Pod, map)] });
    for (let n = 0; n < 32; n++) emit({ type: 'added', object: pod(`bad${n}`) });
    emit({ type: 'added', object: pod('good') });
    await flush();
    assert.deepEqual([keys, sources.mappingFailures.length], [['good'], 32]);
    await clock.advance(200_000);
    assert.ok(sources.mappingFailures.every(({ failures }) => failures > 12));
    assert.ok(lines.filter((line) => line.startsWith('error')).length <= 32 * 5);
    isBroken = false;
    await clock.advance(30_000);
    assert.deepEqual([keys.length, sources.isBusy], [33, false]);
  });

  it('goes on after a second when 16 calls hang, and aborts and repeats those at their timeout', async () => {
    const signals: AbortSignal[] = [];
    const hanging = watch(Pod, (value, { signal }) =>
      signals.push(signal) <= 16 ? new Promise(() => undefined) : byName(value),
    );
    const { emit, clock, keys, lines } = startSources({ watches: [hanging] });
    for (let n = 0; n < 17; n++) emit({ type: 'added', object: pod(`n${n}`) });
    await clock.advance(999);
    assert.deepEqual(keys, []);
    await clock.advance(1);
    assert.deepEqual(keys, ['n16']);
    await clock.advance(29_100);
    assert.deepEqual([keys.length, signals[0]!.aborted], [17, true]);
    assert.match(lines[0]!, /threw on Pod n0.*timeout of 30000 ms/);
  });

  it('merges the events that wait for one object into its oldest and newest state', async () => {
    const { emit, keys } = startSources({
      watches: [watch(Pod, (value) => Promise.resolve(byOwner(value)))],
    });
    const states = Array.from({ length: 100 }, (_, n) => pod('x', `o${n}`));
    emit({ type: 'added', object: states[0]! });
    for (let n = 1; n < 100; n++) emit({ type: 'updated', previous: states[n - 1]!, object: states[n]! });
    await flush();
    assert.deepEqual(keys, ['o0', 'o0', 'o99']);
  });

  it('maps a corrected object, and replaces a past state that keeps failing by one resync', async () => {
    const map = (value: StoredObject) =>
      value.metadata.labels!.owner === 'bad' ? assert.fail('bug') : byOwner(value);
    const { emit, clock, keys, sources } = startSources({ watches: [watch(Pod, map)] }, [
      object('ConfigMap', 'any'),
    ]);
    emit({ type: 'updated', previous: pod('x', 'bad'), object: pod('x', 'good') });
    emit({ type: 'deleted', object: pod('y', 'bad') });
    await clock.advance(600_000);
    assert.deepEqual([keys, sources.isBusy, clock.timerCount], [['any', 'good', 'any (resync)'], false, 0]);
  });

  it('keeps 10,000 values of an Observable waiting, and covers the rest by a resync', async () => {
    const values = new Subject<number>();
    let calls = 0;
    const slow = watch(values, () => Promise.resolve((calls++, [])));
    const { clock, keys } = startSources({ watches: [slow] }, [object('ConfigMap', 'any')]);
    for (let n = 0; n < 12_000; n++) values.next(n);
    await clock.advance(60_000);
    assert.deepEqual([calls, keys], [10_000, ['any', 'any (resync)']]);
  });

  it('leaves no timer or call behind when it stops', async () => {
    let signal: AbortSignal | undefined;
    const { emit, clock, sources } = startSources({
      watches: [
        watch(Pod, () => assert.fail('bug')),
        watch(Pod, (_, context) => new Promise(() => (signal = context.signal))),
      ],
    });
    emit({ type: 'deleted', object: pod('x') });
    await flush();
    sources.stop();
    await flush();
    assert.deepEqual([clock.timerCount, signal?.aborted], [0, true]);
  });

  it('subscribes again to an Observable that fails', async () => {
    const values = new Subject<string>();
    let subscriptions = 0;
    const source = defer(() => (++subscriptions === 1 ? throwError(() => new Error('away')) : values));
    const { keys, clock } = startSources({ watches: [watch(source, (name) => [{ name }])] });
    await clock.advance(49);
    assert.equal(subscriptions, 1);
    await clock.advance(51);
    values.next('a');
    await flush();
    assert.deepEqual(keys, ['a']);
  });
});

describe('Tracker', () => {
  function startTracker(state: object = { name: 'watching' }) {
    const changes = new Subject<InformerEvent>();
    const acquired = new Set<string>();
    const kindCache = {
      changes,
      scope: { kind: Secret },
      state: { value: state },
      readerFor: () => ({}),
      peek: ({ name }: { name: string }) => object('Secret', name),
    };
    const acquireObject = (_: unknown, { name }: { name: string }) => {
      acquired.add(name);
      return { kindCache, release: () => acquired.delete(name) } as never;
    };
    const keys: string[] = [];
    const tracker = new Tracker({ acquireObject }, ({ key }) => keys.push(key.name));
    const read = (reader: string, name: string) =>
      tracker.read(reader, Secret, { name }, new AbortController().signal);
    const change = (name: string, initial = false) =>
      changes.next({ type: 'added', object: object('Secret', name), initial });
    return { tracker, read, change, keys, acquired, changes };
  }

  it('requests each key that read an object when that object changes', async () => {
    const { read, change, keys } = startTracker();
    await Promise.all([read('a', 'tls'), read('b', 'tls'), read('c', 'other')]);
    change('tls', true);
    change('tls');
    change('unrelated');
    assert.deepEqual(keys, ['a', 'b']);
  });

  it('stops watching an object with its last reader', async () => {
    const { tracker, read, acquired, changes } = startTracker();
    await Promise.all([read('a', 'tls'), read('b', 'tls'), read('a', 'old')]);
    tracker.keepOnly('a', new Set([trackingId(Secret, { name: 'tls' })]));
    tracker.drop((key) => key === 'b');
    assert.deepEqual([...acquired], ['tls']);
    tracker.keepOnly('a');
    assert.deepEqual([acquired.size, changes.observed], [0, false]);
  });

  it('rejects for a kind that is not served, and keeps no watch of it', async () => {
    const { read, acquired } = startTracker({ name: 'waiting', error: new Error('no such kind') });
    await assert.rejects(read('a', 'tls'), /no such kind/);
    assert.equal(acquired.size, 0);
  });
});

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
  const context = { client: undefined as never, log, signal: new AbortController().signal };
  const sources = new Sources(definition, getCache, context, clock);
  const keys: string[] = [];
  sources.requests((request) => request).subscribe(({ key }) => keys.push(formatKey(key)));
  return { sources, keys, clock, lines, emit: (event: InformerEvent) => changes.next(event) };
}

describe('Sources', () => {
  it('gives the objects that are there in slices, and is pending until the last', async () => {
    const { sources, keys } = startSources(
      {},
      Array.from({ length: 4500 }, (_, n) => object('ConfigMap', String(n))),
    );
    assert.deepEqual([keys.length, sources.pending], [2000, 1]);
    await flush();
    assert.deepEqual([keys.length, sources.pending], [4500, 0]);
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
    assert.deepEqual([calls, sources.pending], [1, 1]);
    await clock.advance(60);
    assert.deepEqual([keys, sources.pending], [['a'], 0]);
  });

  it('drops an event after twelve tries', async () => {
    const { emit, clock, lines, sources } = startSources({ watches: [watch(Pod, () => assert.fail('bug'))] });
    emit({ type: 'added', object: object('Pod', 'x') });
    await clock.advance(120_000);
    assert.deepEqual([lines.length, sources.pending], [12, 0]);
    assert.match(lines.at(-1)!, /its event is dropped/);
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

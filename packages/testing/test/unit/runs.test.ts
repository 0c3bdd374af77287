import assert from 'node:assert/strict';
import { getField, type StoredObject } from '@keelson/resource';
import { differences } from '../../src/runs/end-state.js';
import { listIncidents } from '../../src/runs/incidents.js';
import { Masks } from '../../src/runs/masks.js';
import { compareAcrossPasts } from '../../src/runs/other-past.js';
import { RandomValues } from '../../src/runs/random-values.js';
import { toState, type Entry } from '../../src/runs/snapshot.js';

function entry(kind: string, name: string, fields: object = {}, { uid = '1', isMade = true } = {}): Entry {
  const apiVersion = kind === 'Deployment' ? 'apps/v1' : 'v1';
  const object = { apiVersion, kind, metadata: { name, uid }, ...fields } as StoredObject;
  const status = kind === 'App' ? getField(object, 'status') : undefined;
  return { id: `${kind} ${name}`, masked: { ...object, metadata: {}, status }, object, isMade };
}

describe('the masks of a run', () => {
  it("take a StatefulSet's pods for no generated names", () => {
    const masks = new Masks('ns');
    for (const name of ['a-0', 'a-1', 'a-x7k2p'])
      masks.learn({ name, generateName: 'a-' } as StoredObject['metadata']);
    assert.equal(masks.text('a-0 a-1 a-x7k2p 1b4e28ba-0a1a-11d2-883f-0016d3cca427'), 'a-0 a-1 a-* <uid>');
  });
});

describe('records outside the cluster', () => {
  it('stay apart under keys that are masked alike', () => {
    const records = { '1b4e28ba-0a1a-11d2-883f-0016d3cca427': 1, '2b4e28ba-0a1a-11d2-883f-0016d3cca427': 1 };
    assert.deepEqual(new Masks('ns').value(records), { '<uid>': 1, '<uid> (number 2)': 1 });
  });

  it('may have other counted ids after another past', () => {
    const outside = (masked: object) => [{ id: 'the external state', masked, isMade: true }];
    const first = outside({ 'u-1': { user: 'ann' }, 'u-2': { user: 'bob' } });
    assert.deepEqual(
      compareAcrossPasts(first, outside({ 'u-3': { user: 'bob' }, 'u-4': { user: 'ann' } })),
      [],
    );
    assert.equal(
      compareAcrossPasts(first, outside({ 'u-3': { user: 'bob' }, 'u-4': { user: 'eve' } })).length,
      2,
    );
  });
});

describe('random values', () => {
  it('cover a key in base64, whatever its padding', () => {
    const key = (bytes: number) => [
      entry('Secret', 'a', {
        data: { key: `BEGIN\n${Buffer.alloc(bytes, `${bytes}a1?`).toString('base64')}\nEND` },
      }),
    ];
    const random = new RandomValues();
    random.learn(key(100), key(103));
    assert.deepEqual(differences(toState(random.mask(key(100))), toState(random.mask(key(102)))), []);
  });

  const run = (password: string, copy = password) => [
    entry('Secret', 'a', { data: { password } }),
    entry('ConfigMap', 'a', { data: { url: `db://u:${copy}@host` } }),
  ];
  const compare = (...given: Parameters<typeof run>) => {
    const random = new RandomValues();
    random.learn(run('k3j4h5g6'), run('k9z8y7x6'));
    return differences(toState(random.mask(run('k3j4h5g6'))), toState(random.mask(run(...given))));
  };

  it('are equal wherever they turn up alike', () => assert.deepEqual(compare('p0o9i8u7'), []));
  it('differ from another one', () => assert.equal(compare('p0o9i8u7', 'q1w2e3r4').length, 1));
  it('differ from an empty or default value', () => {
    for (const value of ['', 'admin']) assert.equal(compare(value).length, 2);
  });

  it('are neither two phases nor two counts', () => {
    const random = new RandomValues();
    const app = (phase: string, count: number) => [entry('App', 'a', { status: { phase, count } })];
    random.learn(app('Ready', 1), app('Error', 2));
    assert.deepEqual(random.fields, []);
  });

  it('do not hide a second object of a random name', () => {
    const random = new RandomValues();
    const named = (...hashes: string[]) => hashes.map((hash) => entry('ConfigMap', `a-${hash}`));
    random.learn(named('12ab34cd'), named('56ef78ab'));
    assert.match(
      differences(
        toState(random.mask(named('12ab34cd'))),
        toState(random.mask(named('0011aabb', '2233ccdd'))),
      ).join(),
      /^ConfigMap a-<random 1> \(number 2\) should not exist$/,
    );
  });
});

describe('a ConfigMap that changes under pods', () => {
  const volumes = [{ name: 'v', configMap: { name: 'a' } }];
  const mount = { name: 'v', mountPath: '/etc/app/' };
  const main = { volumeMounts: [mount], args: ['--config=/etc/app/key'] };
  const cases: [string, object, string | undefined][] = [
    ['as variables', { containers: [{ envFrom: [{ configMapRef: { name: 'a' } }] }] }, 'stale'],
    [
      'by another key',
      { containers: [{ env: [{ valueFrom: { configMapKeyRef: { name: 'a', key: 'other' } } }] }] },
      undefined,
    ],
    ['by a subPath', { volumes, containers: [{ volumeMounts: [{ ...mount, subPath: 'key' }] }] }, 'stale'],
    [
      'in an init container',
      { volumes, containers: [], initContainers: [{ volumeMounts: [mount] }] },
      'stale',
    ],
    ['from the command line', { volumes, containers: [main] }, 'stale'],
    ['beside a reloader', { volumes, containers: [main, { volumeMounts: [mount] }] }, 'not restarted'],
    ['as a folder', { volumes, containers: [{ volumeMounts: [mount] }] }, 'not restarted'],
  ];
  for (const [how, spec, type] of cases)
    it(`that read it ${how} is ${type ?? 'no incident'}`, () => {
      const step = (key: string) => [
        entry('ConfigMap', 'a', { data: { key } }),
        entry('Deployment', 'a', { spec: { template: { spec } } }),
      ];
      assert.equal(listIncidents(step('1'), step('2'), false)[0]?.type, type);
      assert.deepEqual(listIncidents(step('1'), step('2'), true), []);
    });
});

describe('two runs with other pasts', () => {
  it("may differ in a status only if their dependents' progress does", () => {
    const run = (copied: number, readyReplicas: number) => [
      entry('App', 'a', { status: { ready: copied } }),
      entry('Deployment', 'a', { status: { readyReplicas } }),
    ];
    assert.deepEqual(compareAcrossPasts(run(0, 0), run(1, 1)), []);
    assert.deepEqual(compareAcrossPasts(run(0, 0), run(1, 0)), ['App a: status.ready is 1, and should be 0']);
  });

  it('may differ in an empty object', () => {
    const run = (spec: object) => [entry('Deployment', 'a', { spec: { replicas: 1, ...spec } })];
    assert.deepEqual(compareAcrossPasts(run({ affinity: {} }), run({})), []);
    assert.equal(compareAcrossPasts(run({ affinity: { a: 1 } }), run({})).length, 1);
  });

  it("may differ in a StatefulSet's claims, unless one is too small", () => {
    const claims = (...sizes: string[]) =>
      sizes.map((storage, n) =>
        entry(
          'PersistentVolumeClaim',
          `data-${n}`,
          { spec: { resources: { requests: { storage } } } },
          { isMade: false },
        ),
      );
    assert.deepEqual(compareAcrossPasts(claims('1Gi'), claims('2Gi', '2Gi')), []);
    assert.match(
      compareAcrossPasts(claims('2Gi'), claims('1Gi')).join(),
      /data-0: .* is "1Gi", and should be "2Gi"/,
    );
  });
});

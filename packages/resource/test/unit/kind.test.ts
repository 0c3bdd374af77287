import assert from 'node:assert/strict';
import { assertKind, defineKind, formatKey, groupOf, isSameGroupKind, parseKey } from '../../src/index.js';
import { ConfigMap, CoreEvent, Deployment, Event, StatefulSet } from '../../src/kinds/index.js';

describe('make', () => {
  it('returns a copy with apiVersion and kind first', () => {
    const fields = { metadata: { name: 'a' } };
    const made = ConfigMap.make(fields);
    assert.equal(JSON.stringify(made), '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}');
    assert.notEqual(made.metadata, fields.metadata);
  });

  it('replaces the apiVersion and kind of a spread object', () => {
    const { apiVersion, kind } = ConfigMap.make({ ...Deployment.make({ metadata: {} }) } as {
      metadata: object;
    });
    assert.deepEqual([apiVersion, kind], ['v1', 'ConfigMap']);
  });
});

describe('assertKind', () => {
  it('says what is missing', () => {
    assert.throws(() => assertKind(undefined), /has no "kind"/);
    assert.throws(() => assertKind({ kind: 'Pod' }), /Pod has no apiVersion/);
  });

  it('refuses an apiVersion that would lead to another path', () => {
    for (const apiVersion of ['', '../v1', 'apps/v1/pods', 'apps/', '/v1', 'v1?watch', 'apps/v1\n']) {
      assert.throws(() => defineKind({ apiVersion, kind: 'Pod' }), /invalid apiVersion/);
    }
  });
});

describe('groups', () => {
  it('are empty for core kinds', () => assert.deepEqual([ConfigMap, Deployment].map(groupOf), ['', 'apps']));

  it('count for isSameGroupKind, and versions do not', () => {
    assert.ok(isSameGroupKind(Deployment, { apiVersion: 'apps/v2', kind: 'Deployment' }));
    assert.ok(!isSameGroupKind(Deployment, StatefulSet));
    assert.ok(!isSameGroupKind(Event, CoreEvent));
  });
});

describe('keys', () => {
  it('are written with a namespace only if they have one, and read back', () => {
    const keys = [{ namespace: 'a', name: 'b' }, { name: 'b' }];
    assert.deepEqual(keys.map(formatKey), ['a/b', 'b']);
    assert.deepEqual(['a/b', 'b'].map(parseKey), keys);
  });
});

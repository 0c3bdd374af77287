import assert from 'node:assert/strict';
import {
  controllerOf,
  isControlledBy,
  withoutOwner,
  withOwner,
  type KubeObject,
  type StoredObject,
} from '../../src/index.js';

function stored(name: string, uid: string, namespace?: string): StoredObject {
  const metadata = { namespace, name, uid, resourceVersion: '2', creationTimestamp: '' };
  return { apiVersion: 'example.com/v1', kind: 'Site', metadata };
}
const childIn = (namespace?: string): KubeObject => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name: 'page' },
});
const [owner, other] = [stored('a', 'uid-a', 'web'), stored('b', 'uid-b', 'web')];
const reference = { apiVersion: 'example.com/v1', kind: 'Site', name: 'a', uid: 'uid-a' };
const uids = ({ metadata }: KubeObject) => metadata.ownerReferences?.map(({ uid }) => uid);

describe('withOwner', () => {
  it('adds a controller reference to a copy', () => {
    const child = childIn('web');
    assert.deepEqual(withOwner(child, owner).metadata.ownerReferences, [
      { ...reference, controller: true, blockOwnerDeletion: true },
    ]);
    assert.deepEqual(child, childIn('web'));
  });

  it('adds a plain owner beside a controller', () => {
    const shared = withOwner(withOwner(childIn('web'), other), owner, { controller: false });
    assert.deepEqual([uids(shared), shared.metadata.ownerReferences![1]], [['uid-b', 'uid-a'], reference]);
  });

  it("replaces the owner's earlier reference in its place", () => {
    const plain = withOwner(withOwner(childIn('web'), owner, { controller: false }), other, {
      controller: false,
    });
    const promoted = withOwner(plain, owner);
    assert.deepEqual([uids(promoted), controllerOf(promoted)?.name], [['uid-a', 'uid-b'], 'a']);
    assert.deepEqual(withOwner(promoted, owner), promoted);
  });

  it('lets a cluster-scoped owner own objects of either scope', () => {
    for (const child of [childIn('web'), childIn()])
      assert.deepEqual(uids(withOwner(child, stored('all', 'uid-all'))), ['uid-all']);
  });

  for (const [what, child, by, message] of [
    [
      'a second controller',
      withOwner(childIn('web'), other),
      owner,
      /controlled by Site b.*controller: false/,
    ],
    [
      'another namespace',
      childIn('db'),
      owner,
      /Site web\/a cannot own ConfigMap db\/page.*in that namespace/,
    ],
    ['an object without a namespace', childIn(), owner, /Set metadata.namespace to "web"/],
    ['an owner that is not stored', childIn('web'), stored('a', '', 'web'), /has no uid/],
  ] as const) {
    it(`refuses ${what}`, () => {
      assert.throws(() => withOwner(child, by), { name: 'OwnershipError', message });
    });
  }
});

describe('withoutOwner', () => {
  it('removes that reference alone, from a copy', () => {
    const shared = withOwner(withOwner(childIn('web'), owner), other, { controller: false });
    assert.deepEqual([uids(withoutOwner(shared, owner)), uids(shared)], [['uid-b'], ['uid-a', 'uid-b']]);
  });

  it('leaves an object alone that this uid does not own', () => {
    for (const child of [childIn('web'), withOwner(childIn('web'), owner)])
      assert.deepEqual(withoutOwner(child, stored('a', 'uid-successor', 'web')), child);
  });
});

describe('controllerOf and isControlledBy', () => {
  it('overlook a plain owner', () => {
    for (const child of [childIn('web'), withOwner(childIn('web'), owner, { controller: false })])
      assert.deepEqual([controllerOf(child), isControlledBy(child, owner)], [undefined, false]);
  });

  it('tell the controller from a successor of its name', () => {
    const child = withOwner(childIn('web'), owner);
    assert.deepEqual(
      [isControlledBy(child, owner), isControlledBy(child, stored('a', 'uid-successor', 'web'))],
      [true, false],
    );
  });
});

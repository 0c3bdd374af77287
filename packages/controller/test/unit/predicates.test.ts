import assert from 'node:assert/strict';
import type { ObjectMeta } from '@keelson/resource';
import { ConfigMap, Pod } from '@keelson/resource/kinds';
import {
  and,
  annotationsChanged,
  changed,
  generationChanged,
  hasLabels,
  labelsChanged,
  not,
  or,
  watch,
  type Predicate,
} from '../../src/index.js';

const pod = (metadata: ObjectMeta, nodeName = 'a') => ({ metadata, spec: { nodeName } }) as Pod;
const base = { generation: 1, resourceVersion: '1' };
const previous = pod(base);
const updates = {
  status: pod({ ...base, resourceVersion: '2', labels: {} }),
  spec: pod({ ...base, generation: 2 }, 'b'),
  label: pod({ ...base, labels: { app: 'web' } }),
  annotation: pod({ ...base, annotations: { note: '' } }),
};
const passed = (predicate: Predicate<Pod>) =>
  Object.entries(updates).flatMap(([name, object]) =>
    predicate.test({ type: 'updated', object, previous }) ? name : [],
  );

describe('predicates', () => {
  const [generation, labels] = [generationChanged(Pod), labelsChanged(Pod)];

  it('pass the updates that they name', () => {
    assert.deepEqual(
      [
        generation,
        labels,
        annotationsChanged(Pod),
        hasLabels(Pod, 'app'),
        changed(Pod, ({ spec }) => spec),
      ].map(passed),
      [['spec'], ['label'], ['annotation'], ['label'], ['spec']],
    );
  });

  it('combine', () => {
    assert.deepEqual(passed(or(generation, labels)), ['spec', 'label']);
    assert.deepEqual(passed(and(not(generation), not(labels))), ['status', 'annotation']);
  });

  it('about change pass additions and deletions', () => {
    for (const type of ['added', 'deleted'] as const) assert.ok(generation.test({ type, object: previous }));
  });

  it('do not silence a kind that has no generation', () => {
    assert.ok(
      generation.test({
        type: 'updated',
        previous: pod({ resourceVersion: '1' }),
        object: pod({ resourceVersion: '2' }),
      }),
    );
  });

  it('are held to one kind', () => {
    // @ts-expect-error -- another kind
    const mixed = () => and(generation, labelsChanged(ConfigMap));
    // @ts-expect-error -- another kind
    const misplaced = () => watch(ConfigMap, () => [], { predicates: [generation] });
    assert.throws(mixed, /v1 ConfigMap cannot test events of v1 Pod/);
    assert.throws(misplaced, /v1 Pod cannot test events of v1 ConfigMap/);
  });
});

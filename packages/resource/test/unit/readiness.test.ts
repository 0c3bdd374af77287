import assert from 'node:assert/strict';
import { computeReadiness } from '../../src/index.js';

const is = (type: string, status = 'True', more = {}) => ({ type, status, ...more });
const pods = (count: number) => ({
  replicas: count,
  updatedReplicas: count,
  readyReplicas: count,
  availableReplicas: count,
  currentReplicas: count,
});
const rolledOut = [is('Available'), is('Progressing', 'True', { reason: 'NewReplicaSetAvailable' })];
const two = { replicas: 2, progressDeadlineSeconds: 600 };
const daemons = {
  observedGeneration: 2,
  desiredNumberScheduled: 1,
  currentNumberScheduled: 1,
  updatedNumberScheduled: 1,
  numberAvailable: 1,
  numberReady: 1,
};

const cases: Record<string, [spec: object, status: object | undefined, expected: string][]> = {
  'apps/v1 Deployment': [
    [two, { ...pods(2), conditions: rolledOut }, 'Current Ready'],
    [
      two,
      { ...pods(2), conditions: rolledOut, observedGeneration: 1 },
      'InProgress LatestGenerationNotObserved',
    ],
    [two, undefined, 'InProgress LessReplicas'],
    [two, { ...pods(2), updatedReplicas: 1 }, 'InProgress LessUpdated'],
    [two, { ...pods(2), replicas: 3 }, 'InProgress ExtraPods'],
    [two, { ...pods(2), availableReplicas: 1 }, 'InProgress LessAvailable'],
    [two, { ...pods(2), conditions: [is('Available')] }, 'InProgress ReplicaSetNotAvailable'],
    [
      two,
      { conditions: [is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' })] },
      'Failed ProgressDeadlineExceeded',
    ],
  ],
  'apps/v1 StatefulSet': [
    [two, pods(2), 'Current Ready'],
    [two, { ...pods(2), readyReplicas: 1 }, 'InProgress LessReady'],
    [two, { ...pods(2), currentRevision: 'a', updateRevision: 'b' }, 'InProgress RevisionMismatch'],
    [
      { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } },
      { ...pods(2), updatedReplicas: 1 },
      'Current Ready',
    ],
    [
      { ...two, updateStrategy: { rollingUpdate: { partition: 0 } } },
      { ...pods(2), updatedReplicas: 1 },
      'InProgress PartitionRollout',
    ],
    [{ ...two, updateStrategy: { type: 'OnDelete' } }, {}, 'Current Ready'],
  ],
  'apps/v1 DaemonSet': [
    [{}, daemons, 'Current Ready'],
    [{}, { desiredNumberScheduled: 0 }, 'InProgress NoObservedGeneration'],
    [{}, { ...daemons, updatedNumberScheduled: 0 }, 'InProgress LessUpdated'],
  ],
  'apps/v1 ReplicaSet': [[two, pods(1), 'InProgress LessAvailable']],
  'batch/v1 Job': [
    [{}, {}, 'InProgress JobNotStarted'],
    [{}, { startTime: '2020-01-01T00:00:00Z' }, 'InProgress JobRunning'],
    [{}, { conditions: [is('Complete')] }, 'Current Ready'],
    [{}, { conditions: [is('Failed')] }, 'Failed JobFailed'],
  ],
  'v1 Pod': [
    [{}, { phase: 'Succeeded', conditions: [is('Ready', 'False')] }, 'Current Ready'],
    [
      {},
      { phase: 'Running', containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] },
      'Failed ContainerCrashLooping',
    ],
  ],
  'v1 PersistentVolumeClaim': [
    [{}, { phase: 'Pending' }, 'InProgress NotBound'],
    [{}, { phase: 'Bound' }, 'Current Ready'],
  ],
  'v1 Service': [
    [{ type: 'LoadBalancer' }, {}, 'InProgress NoIPAssigned'],
    [{ type: 'LoadBalancer', clusterIP: '10.0.0.1' }, {}, 'Current Ready'],
  ],
  'apiextensions.k8s.io/v1 CustomResourceDefinition': [[{}, { conditions: null }, 'InProgress Installing']],
  'example.com/v1 Deployment': [
    [{}, undefined, 'Current Ready'],
    [{}, { observedGeneration: '2' }, 'Current Ready'],
    [{}, { observedGeneration: null }, 'Current Ready'],
    [
      {},
      { conditions: [is('Ready'), is('Reconciling', 'True', { reason: 'Copying' })] },
      'InProgress Copying',
    ],
    [{}, { conditions: [is('Stalled')] }, 'Failed Stalled'],
    [{}, { conditions: [is('Ready', 'Unknown'), is('Stalled', 'False')] }, 'InProgress NotReady'],
    [
      {},
      { conditions: [is('Ready', 'True', { observedGeneration: 1 })] },
      'InProgress LatestGenerationNotObserved',
    ],
  ],
};

describe('computeReadiness', () => {
  const metadata = { namespace: 'shop', name: 'a', generation: 2 };

  for (const [name, rows] of Object.entries(cases)) {
    it(`judges a ${name}`, () => {
      const [apiVersion = '', kind = ''] = name.split(' ');
      const results = rows.map(([spec, status]) =>
        computeReadiness({ apiVersion, kind, metadata, ...{ spec, status } }),
      );
      assert.deepEqual(
        results.map(({ status, reason }) => `${status} ${reason}`),
        rows.map(([, , expected]) => expected),
      );
    });
  }

  it('names the object, and puts a deletion first', () => {
    const set = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata, spec: two, status: pods(1) };
    assert.equal(computeReadiness(set).message, 'StatefulSet shop/a: 1 of 2 pods exist');
    assert.equal(
      computeReadiness({ ...set, metadata: { ...metadata, deletionTimestamp: 'now' } }).status,
      'Terminating',
    );
  });
});

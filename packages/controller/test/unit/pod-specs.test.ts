import assert from 'node:assert/strict';
import fc from 'fast-check';
import { normalizePodSpecs } from '../../src/dependents/pod-specs.js';

const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' } };

type Variable = { name: string; value?: string; valueFrom?: object };

function merge(env: Variable[]): Variable[] {
  const spec = { containers: [{ env: structuredClone(env) }] };
  normalizePodSpecs(spec, pod);
  return spec.containers[0]!.env;
}

/** As the kubelet does: in order, with `$(NAME)` taken from the variables before it. */
function resolve(env: Variable[]): Record<string, string> {
  const values: Record<string, string> = {};
  for (const { name, value = '' } of env) {
    values[name] = value.replace(/\$\$|\$\((\w+)\)/g, (text, key?: string) =>
      key ? (values[key] ?? text) : '$',
    );
  }
  return values;
}

describe('normalizePodSpecs', () => {
  it('gives the container the same environment, with each name once', () => {
    const name = fc.constantFrom('A', 'B', 'C');
    const part = fc.oneof(
      fc.constantFrom('x', 'y', '$$(A)'),
      name.map((each) => `$(${each})`),
    );
    const variable = fc.record({
      name,
      value: fc.array(part, { maxLength: 3 }).map((parts) => parts.join('')),
    });
    const defaults = ['A', 'B', 'C'].map((each) => ({ name: each, value: each.toLowerCase() }));
    fc.assert(
      fc.property(fc.array(variable, { maxLength: 8 }), (overrides) => {
        const merged = merge([...defaults, ...overrides]);
        assert.deepEqual([merged.length, resolve(merged)], [3, resolve([...defaults, ...overrides])]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('refuses to drop a valueFrom that another variable refers to', () => {
    const fromSecret = { name: 'A', valueFrom: { secretKeyRef: { name: 'a', key: 'a' } } };
    assert.deepEqual(merge([fromSecret, { name: 'A', value: '1' }]), [{ name: 'A', value: '1' }]);
    assert.throws(
      () => merge([fromSecret, { name: 'A', value: '$(A)1' }]),
      /Cannot own Pod a: its env has A twice/,
    );
  });

  it('merges the entries for one port, unless they disagree', () => {
    const ports = [
      { containerPort: 80 },
      { containerPort: 80, protocol: 'TCP', name: 'http' },
      { containerPort: 80, protocol: 'UDP' },
      { containerPort: 81, name: 'a' },
      { containerPort: 81, name: 'b' },
    ];
    const spec = { containers: [{ ports: structuredClone(ports) }] };
    normalizePodSpecs(spec, pod);
    assert.deepEqual(spec.containers[0]!.ports, ports.slice(1));
  });

  it("leaves an env that is no container's alone", () => {
    const spec = {
      env: [
        { name: 'prod', zone: 'a' },
        { name: 'prod', zone: 'b' },
      ],
    };
    normalizePodSpecs(spec, pod);
    assert.equal(spec.env.length, 2);
  });
});

import assert from 'node:assert/strict';
import fc from 'fast-check';
import { mergeDuplicates } from '../src/dependents/duplicates.js';

type Variable = { name: string; value?: string; valueFrom?: object };

function merge(env: Variable[]): Variable[] {
  const spec = { containers: [{ env: structuredClone(env) }] };
  mergeDuplicates(spec, 'Pod a');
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

describe('mergeDuplicates', () => {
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

  it("leaves an env that is no container's alone", () => {
    const spec = {
      env: [
        { name: 'prod', zone: 'a' },
        { name: 'prod', zone: 'b' },
      ],
    };
    mergeDuplicates(spec, 'Thing a');
    assert.equal(spec.env.length, 2);
  });
});

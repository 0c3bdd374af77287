import assert from 'node:assert/strict';
import * as z from 'zod';
import { defineResource, isResource, pluralOf, toCrd } from '../../src/index.js';
import * as kinds from '../../src/kinds/index.js';

const names = { group: 'example.com', version: 'v1', kind: 'Widget' } as const;

describe('defineResource', () => {
  it('returns a namespaced kind with a plural, unless told otherwise', () => {
    const { apiVersion, plural, scope } = defineResource(names);
    assert.deepEqual([apiVersion, plural, scope], ['example.com/v1', 'widgets', 'Namespaced']);
    const { spec } = toCrd(defineResource({ ...names, plural: 'things', scope: 'Cluster' }));
    assert.deepEqual([spec.names.plural, spec.scope], ['things', 'Cluster']);
  });

  const mistakes: [object, RegExp][] = [
    [{ group: 'web' }, /Cannot define Widget: the group "web" is invalid.*with a dot/],
    [{ group: 'Example.com' }, /the group "Example.com" is invalid/],
    [{ version: undefined }, /the version is missing/],
    [{ version: '1' }, /the version "1" is invalid/],
    [{ kind: 'widget' }, /the kind "widget" is invalid.*capital/],
    [{ kind: 'A'.repeat(60) }, /at most 59/],
    [{ plural: 'Widgets' }, /the plural "Widgets" is invalid/],
    [{ scope: 'cluster' }, /"Namespaced" or "Cluster"/],
    [{ spec: { size: z.int() } }, /the spec is invalid.*z\.object/],
    [{ Status: z.object({}) }, /no option "Status"/],
  ];
  for (const [mistake, message] of mistakes) {
    it(`explains ${message.source}`, () => {
      assert.throws(() => defineResource({ ...names, ...mistake }), message);
    });
  }

  it('is told apart by isResource', () => {
    const Widget = defineResource(names);
    assert.deepEqual([Widget, kinds.Pod, toCrd(Widget), null].map(isResource), [true, false, false, false]);
  });
});

describe('validate', () => {
  const validate = (schema: z.ZodType, spec: unknown) => {
    const object = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: {}, spec };
    return defineResource({ ...names, spec: schema }).validate(object);
  };

  it('gives the path of each problem', () => {
    const schema = z.object({
      ports: z.array(z.int().min(1, 'too low')),
      env: z.record(z.string(), z.string('no text')),
    });
    assert.deepEqual(validate(schema, { ports: [1, 0], env: { 'a.b': 1 } }), [
      'spec.ports[1]: too low',
      'spec.env["a.b"]: no text',
    ]);
  });

  it('reports a missing spec that is required', () => {
    assert.deepEqual(validate(z.object({ a: z.int() }, 'absent'), undefined), ['spec: absent']);
  });

  it('reports a schema that throws', () => {
    const schema = z.object({}).refine(() => assert.fail('broken'));
    assert.deepEqual(validate(schema, {}), ['spec: the schema failed: broken']);
  });
});

describe('pluralOf', () => {
  it('guesses the plural of every built-in kind', () => {
    for (const { apiVersion, kind, plural } of Object.values(kinds)) {
      if (plural) assert.equal(pluralOf({ apiVersion, kind }), plural);
    }
  });

  it('agrees with kubebuilder on awkward kinds', () => {
    const expected = {
      ...{
        Redis: 'redis',
        Prometheus: 'prometheuses',
        Gateway: 'gateways',
        Mesh: 'meshes',
        Shelf: 'shelves',
      },
      ...{ SearchIndex: 'searchindices', Mutex: 'mutexes', Analysis: 'analyses', UserData: 'userdata' },
      ...{ Repo: 'repoes', Istio: 'istios', Photo: 'photos', Person: 'people', Knife: 'knives' },
    };
    const actual = Object.keys(expected).map((kind) => [kind, pluralOf({ apiVersion: 'v1', kind })]);
    assert.deepEqual(Object.fromEntries(actual), expected);
  });
});

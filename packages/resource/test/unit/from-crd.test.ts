import assert from 'node:assert/strict';
import { mock } from 'node:test';
import {
  convertObject,
  defineVersions,
  fromCrd,
  getField,
  guessEmbeddedType,
  toCrd,
  toZod,
  type Draft,
} from '../../src/index.js';
import type { CustomResourceDefinition, JSONSchemaProps } from '../../src/kinds/index.js';
import { findEmbeddedType } from '../../src/schema/find-embedded-type.js';

const objectOf = (properties: Record<string, JSONSchemaProps>, ...required: string[]): JSONSchemaProps => ({
  type: 'object',
  properties,
  required,
});

const spec = objectOf(
  {
    route: { type: 'string', pattern: '^[[:upper:]]+$', maxLength: 3 },
    constructor: { type: 'string' } as JSONSchemaProps,
    stops: { type: 'array', items: objectOf({ wait: { type: 'integer', minimum: 1 } }) },
  },
  'route',
);

const crd: Draft<CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'ferries.example.com' },
  spec: {
    group: 'example.com',
    names: { kind: 'Ferry', plural: 'ferries' },
    scope: 'Namespaced',
    versions: ['v1', 'v2'].map((name) => ({
      name,
      served: true,
      storage: name === 'v1',
      schema: { openAPIV3Schema: objectOf({ spec }) },
    })),
  },
};

/** The same CRD, with this schema in each version. */
function crdOf(openAPIV3Schema: JSONSchemaProps): Draft<CustomResourceDefinition> {
  const versions = crd.spec.versions.map((version) => ({ ...version, schema: { openAPIV3Schema } }));
  return { ...crd, spec: { ...crd.spec, versions } };
}

function joinVersions(root: JSONSchemaProps, convert = (spec: unknown) => spec) {
  const both = (object: object) => ({ spec: convert(getField(object, 'spec')) });
  const [hub, spoke] = [fromCrd(crdOf(root), 'v2'), fromCrd(crdOf(root), 'v1')];
  return defineVersions({
    hub,
    spokes: [spoke],
    storage: 'v1',
    convert: { v1: { toHub: both, fromHub: both } },
  });
}

describe('fromCrd', () => {
  const Ferry = fromCrd(crd, 'v2');

  it('gives toCrd a copy of the CRD', () => {
    assert.equal(Ferry.apiVersion, 'example.com/v2');
    assert.deepEqual(toCrd(Ferry), crd);
    assert.notEqual(toCrd(Ferry).spec, crd.spec);
  });

  it('validates the types, and leaves the other rules to the server', () => {
    const validate = (given?: object) => Ferry.validate(Ferry.make({ metadata: {}, spec: given }));
    assert.deepEqual(validate(), []);
    assert.deepEqual(validate({ route: 'too long', stops: [{ wait: 0 }], unknown: 1 }), []);
    assert.deepEqual(
      validate({ stops: [{ wait: 'a' }] }).map((problem) => problem.split(':')[0]),
      ['spec.route', 'spec.stops[0].wait'],
    );
  });

  it('takes any value of an enum that has both plain values and objects', () => {
    const deck = { 'x-kubernetes-preserve-unknown-fields': true, enum: ['open', { roof: true }] };
    const Mixed = fromCrd(crdOf(objectOf({ spec: objectOf({ deck }) })), 'v1');
    assert.deepEqual(Mixed.validate(Mixed.make({ metadata: {}, spec: { deck: { roof: true } } })), []);
  });

  it('runs no pattern on a stored value, as one that is quick in Go may take hours in JavaScript', () => {
    const Slow = fromCrd(
      crdOf(objectOf({ spec: { type: 'array', items: { type: 'string', pattern: '^(a+)+$|!' } } })),
      'v1',
    );
    const test = mock.method(RegExp.prototype, 'test');
    try {
      assert.deepEqual(Slow.validate(Slow.make({ metadata: {}, spec: ['aaa!'] })), []);
    } finally {
      test.mock.restore();
    }
    assert.ok(test.mock.calls.every((call) => call.arguments[0] !== 'aaa!'));
  });

  it('refuses to convert a kind whose fields beside spec and status would be lost', () => {
    assert.throws(() => joinVersions(objectOf({ spec, data: { type: 'string' } })), /v1 has "data" beside/);
    const open = { ...objectOf({ spec }), 'x-kubernetes-preserve-unknown-fields': true };
    assert.throws(() => joinVersions(open), /v1 has unknown fields beside/);
  });

  it('keeps the kind and the metadata of an embedded object that a converter makes', () => {
    const sign = { ...objectOf({ metadata: { type: 'object' } }), 'x-kubernetes-embedded-resource': true };
    const made = { sign: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'sign' } } };
    const Joined = joinVersions(objectOf({ spec: objectOf({ sign }) }), () => made);
    const converted = convertObject(Joined, Joined.make({ metadata: {}, spec: {} }), 'example.com/v1');
    assert.deepEqual(getField(converted, 'spec'), made);
  });

  it('refuses a version, or a storage version, that the CRD does not have', () => {
    assert.throws(() => fromCrd(crd, 'v3'), /has no version v3. Give one of v1, v2/);
    const options = { hub: Ferry, spokes: [fromCrd(crd, 'v1')], convert: { v1: 'same' } } as const;
    assert.throws(() => defineVersions({ ...options, storage: 'v2' }), /versions v1, v2, and stores v1/);
    assert.deepEqual(toCrd(defineVersions({ ...options, storage: 'v1' })), crd);
  });
});

describe('a built-in type in a CRD file', () => {
  const map = { type: 'object', additionalProperties: { type: 'string' } };

  it('is known by most of its fields, also in a list', () => {
    const requirements = objectOf({ limits: map, requests: map });
    assert.match(guessEmbeddedType(toZod(requirements))!, /ResourceRequirements$/);
    assert.ok(!guessEmbeddedType(toZod(objectOf({ limits: map, fares: map }))));
    assert.ok(!guessEmbeddedType(toZod(objectOf({ name: { type: 'string' }, value: { type: 'string' } }))));
  });

  it('is not one that contains itself', () => {
    assert.equal(findEmbeddedType(objectOf({ openAPIV3Schema: map })), undefined);
  });
});

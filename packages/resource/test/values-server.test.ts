import assert from 'node:assert/strict';
import fc from 'fast-check';
import { z } from 'zod';
import {
  compareQuantities,
  defineResource,
  durationSchema,
  embedded,
  formatQuantity,
  strategicMerge,
  toCrd,
  type Override,
} from '../src/index.js';
import type { CustomResourceDefinition, PodTemplate, PodTemplateSpec } from '../src/kinds/index.js';
import { apply, install, send } from './support/server.js';

const inDefault = '/api/v1/namespaces/default';

describe('quantities, beside the server', () => {
  it('have its value and its canonical form', async () => {
    const suffixes = ['', 'n', 'u', 'm', 'k', 'M', 'G', 'Ki', 'Mi', 'Gi', 'e0', 'e2', 'E-4', 'e+7', 'e-12'];
    const number = fc.stringMatching(/^(\d{1,6}0{0,3}|\d{0,3}\.\d{1,11}|1024|2048|0\.5)$/);
    const texts = fc
      .sample(fc.tuple(number, fc.constantFrom(...suffixes)), { seed: 1, numRuns: 1000 })
      .map((parts) => parts.join(''));
    // Unlike a list of resources, this field is not rounded to thousandths.
    const volumes = texts.map((sizeLimit, n) => ({ name: `v${n}`, emptyDir: { sizeLimit } }));
    const template = { spec: { containers: [{ name: 'a', image: 'a' }], volumes } };
    const { body } = await send<PodTemplate>('POST', `${inDefault}/podtemplates?dryRun=All`, {
      metadata: { name: 'a' },
      template,
    });
    assert.equal(body.message, undefined);
    for (const [n, text] of texts.entries()) {
      const stored = body.template!.spec!.volumes![n]!.emptyDir!.sizeLimit!;
      assert.equal(compareQuantities(text, stored), 0, text);
      // The server returns some texts as they came, although they are not canonical.
      if (stored !== text) assert.equal(formatQuantity(text), stored, text);
    }
  });
});

describe('strategicMerge', () => {
  const word = fc.constantFrom('a', 'b', 'c');
  const some = <T extends object>(
    model: { [K in keyof T]: fc.Arbitrary<T[K]> },
    ...requiredKeys: (keyof T)[]
  ) => fc.record(model, { requiredKeys, noNullPrototype: true });
  const listOf = <T>(item: fc.Arbitrary<T>, selector: (item: T) => unknown, minLength = 0) =>
    fc.uniqueArray(item, { selector, minLength, maxLength: 3 });
  const byName = ({ name }: { name?: string }) => name;
  const labels = fc.dictionary(word, word, { minKeys: 1, noNullPrototype: true });
  const container = some(
    {
      name: word,
      image: word,
      args: fc.array(word, { minLength: 1 }),
      env: listOf(some({ name: word, value: word }, 'name', 'value'), byName, 1),
      ports: listOf(
        some({ containerPort: fc.constantFrom(1, 2), hostIP: fc.constant('10.0.0.1') }, 'containerPort'),
        (port) => port.containerPort,
        1,
      ),
      resources: some({
        limits: fc.dictionary(fc.constantFrom('cpu', 'memory'), fc.constantFrom('1', '2'), { minKeys: 1 }),
      }),
    },
    'name',
    'image',
  );
  const tolerations = fc.array(some({ key: word, value: word }, 'key'), { minLength: 1, maxLength: 2 });
  const spec = some(
    { containers: listOf(container, byName, 1), nodeSelector: labels, tolerations },
    'containers',
  );
  const template = some({ metadata: some({ labels }), spec }, 'spec') as fc.Arbitrary<PodTemplateSpec>;
  /** The server puts new items first. */
  const sorted = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value), (name, field: unknown) =>
      ['containers', 'env', 'ports'].includes(name)
        ? (field as object[]).sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)))
        : field,
    );

  it("gives what the server's strategic merge patch gives, apart from the order of new items", async () => {
    const path = `${inDefault}/podtemplates`;
    const headers = { 'content-type': 'application/strategic-merge-patch+json' };
    for (const [base, override] of fc.sample(fc.tuple(template, template), { seed: 1, numRuns: 60 })) {
      const create = (given: object, query = '') =>
        send<PodTemplate>('POST', path + query, { metadata: { generateName: 't-' }, template: given });
      const { name } = (await create(base)).body.metadata;
      const theirs = await send<PodTemplate>('PATCH', `${path}/${name}`, { template: override }, headers);
      const ours = await create(strategicMerge('PodTemplateSpec', base, override), '?dryRun=All');
      assert.deepEqual(sorted(ours.body.template), sorted(theirs.body.template));
    }
  });

  it('adds new items last, lets one member of a union replace another, and changes no argument', () => {
    const base = {
      containers: [
        { name: 'a', env: [{ name: 'A', value: '1' }], ports: [{ containerPort: 53, name: 'tcp' }] },
      ],
      volumes: [{ name: 'data', emptyDir: {} }],
      hostname: 'old',
    };
    const env = [
      { name: 'B', value: '$(A)' },
      { name: 'A', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ];
    const [udp, volumes] = [
      { containerPort: 53, protocol: 'UDP' },
      [{ name: 'data', hostPath: { path: '/a' } }],
    ];
    const override = {
      containers: [{ name: 'b' }, { name: 'a', env, ports: [udp] }],
      volumes,
      hostname: null as never,
    };
    const before = structuredClone([base, override]);
    assert.deepEqual(strategicMerge('PodSpec', base, override), {
      containers: [
        { name: 'a', env: env.toReversed(), ports: [...base.containers[0]!.ports, udp] },
        { name: 'b' },
      ],
      volumes,
    });
    assert.deepEqual([base, override], before);
    const recreate = { type: 'Recreate' };
    assert.deepEqual(
      strategicMerge('DeploymentStrategy', { rollingUpdate: { maxSurge: 1 } }, recreate),
      recreate,
    );
  });

  it('refuses an item without its key, and a directive', () => {
    const merge = (item: object) => () =>
      strategicMerge('PodSpec', { containers: [] }, { containers: [item] });
    assert.throws(merge({ image: 'a' }), /Container that has no name/);
    assert.throws(merge({ name: 'a', $patch: 'delete' }), /directive \$patch/);
  });
});

describe('a CRD with a partial template, a duration, labels and annotations', () => {
  const Tuned = defineResource({
    group: 'values.example.com',
    version: 'v1',
    kind: 'Tuned',
    labels: { team: 'a' },
    annotations: { note: 'b' },
    spec: z.object({
      template: embedded('PodTemplateSpec', { partial: true }).optional(),
      interval: durationSchema.optional(),
    }),
  });

  it('needs only the keys of merged lists, and whole items in the others', async () => {
    const path = await install(Tuned);
    const isTaken = async (spec: { template?: Override<PodTemplateSpec>; interval?: string }) => {
      const object = Tuned.make({ metadata: { name: 'a' }, spec });
      const { code } = await apply(`${path}/a`, object, 'test', '&dryRun=All');
      assert.equal(Tuned.validate(object).length === 0, code < 300);
      return code < 300;
    };
    assert.ok(await isTaken({ template: { spec: { priority: 1 } }, interval: '1h30m5µs' }));
    assert.ok(
      await isTaken({
        template: { spec: { containers: [{ name: 'a', livenessProbe: { httpGet: { path: '/' } } }] } },
      }),
    );
    assert.ok(!(await isTaken({ template: { spec: { containers: [{ image: 'a' }] } } })));
    assert.ok(!(await isTaken({ template: { spec: { readinessGates: [{}] } } })));
    assert.ok(!(await isTaken({ interval: '1d' })));
    const crds = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const { metadata } = (
      await send<CustomResourceDefinition>('GET', `${crds}/${toCrd(Tuned).metadata.name!}`)
    ).body;
    assert.deepEqual([metadata.labels, metadata.annotations], [{ team: 'a' }, { note: 'b' }]);
  });
});

import assert from 'node:assert/strict';
import * as z from 'zod';
import { conditionsSchema, defineResource, toCrd, withCondition, type PrinterColumn } from '../src/index.js';
import type { CustomResourceDefinition, Scale } from '../src/kinds/index.js';
import { apply, install, send } from './support/server.js';

const base = {
  group: 'options.example.com',
  version: 'v1',
  kind: 'Pool',
  spec: z.object({ color: z.string(), replicas: z.int().default(1), extra: z.unknown().optional() }),
  status: z.object({
    replicas: z.int().optional(),
    selector: z.string().optional(),
    conditions: conditionsSchema,
  }),
} as const;
const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };

describe('the options of a resource on a real server', () => {
  const Pool = defineResource({
    ...base,
    shortNames: ['pl'],
    categories: ['all'],
    selectableFields: ['.spec.color'],
    scale: { ...scale, labelSelectorPath: '.status.selector' },
    printerColumns: [
      { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
      { name: 'App', type: 'string', jsonPath: '.metadata.labels.example\\.com/app', priority: 1 },
      { name: 'Deep', type: 'integer', jsonPath: ".spec.extra['a'][0]" },
    ],
  });
  let pools: string;
  before(async () => {
    pools = await install(Pool);
    for (const name of ['red', 'blue']) {
      const pool = Pool.make({
        metadata: { name, labels: { 'example.com/app': 'web' } },
        spec: { color: name, extra: { a: [7] } },
      });
      const conditions = withCondition([], { type: 'Ready', status: 'True', reason: 'Up' });
      await apply(`${pools}/${name}`, pool);
      await apply(`${pools}/${name}/status`, {
        ...pool,
        status: { conditions, replicas: 2, selector: 'a=b' },
      });
    }
  });

  it('give short names and categories', async () => {
    const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/pools.options.example.com';
    const names = (await send<CustomResourceDefinition>('GET', path)).body.status?.acceptedNames;
    assert.deepEqual([names?.shortNames, names?.categories], [['pl'], ['all']]);
  });

  it('fill the columns, and add an age', async () => {
    const { body } = await send<{ columnDefinitions: { name: string }[]; rows: { cells: unknown[] }[] }>(
      'GET',
      `${pools}/red`,
      undefined,
      { accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' },
    );
    assert.deepEqual(
      body.columnDefinitions.map(({ name }) => name),
      ['Name', 'Ready', 'App', 'Deep', 'Age'],
    );
    assert.match(body.rows[0]!.cells.join(' '), /^red True web 7 \d+s$/);
  });

  it('select by a field', async () => {
    const { body } = await send<{ items: { spec: { color: string } }[] }>(
      'GET',
      `${pools}?fieldSelector=spec.color=red`,
    );
    assert.deepEqual(
      body.items.map(({ spec }) => spec.color),
      ['red'],
    );
  });

  it('serve /scale', async () => {
    const { body } = await send<Scale>('GET', `${pools}/red/scale`);
    assert.deepEqual([body.spec, body.status], [{ replicas: 1 }, { replicas: 2, selector: 'a=b' }]);
  });
});

describe('the options of a resource', () => {
  const column = (jsonPath: string, type = 'string') => ({ printerColumns: [{ name: 'A', type, jsonPath }] });

  it('add no second age', () => {
    const printerColumns: PrinterColumn[] = [
      { name: 'Born', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ];
    const [version] = toCrd(defineResource({ ...base, printerColumns })).spec.versions;
    assert.deepEqual(version?.additionalPrinterColumns, printerColumns);
  });

  const mistakes: [object, RegExp][] = [
    [
      column('.spec.colour'),
      /Pool printerColumns "A": .*\.spec has no field "colour"\. Its fields are color, /,
    ],
    [column('.metadata.label.a'), /\.metadata has no field "label"/],
    [column('.status.conditions.status'), /\.status\.conditions is a list/],
    [column('.status.conditions[?(@.typ=="Ready")].status'), /conditions\[\*\] has no field "typ"/],
    [column('.status.conditions[?(@.type=="Ready"].status'), /is not JSONPath/],
    [column('.spec.color[0]'), /\.spec\.color is not a list/],
    [column('.spec.color', 'integer'), /has the type string\. Point to one of type integer/],
    [column('spec.color'), /printerColumns\[0\]\.jsonPath "spec.color" is invalid/],
    [column('.spec.color', 'text'), /printerColumns\[0\]\.type "text" is invalid/],
    [{ selectableFields: ['.spec.size'] }, /selectableFields: .*no field "size"/],
    [{ selectableFields: ['.spec.extra'] }, /no single type/],
    [{ selectableFields: ['.metadata.name'] }, /paths in spec or status/],
    [{ scale: { ...scale, specReplicasPath: '.spec.color' } }, /scale\.specReplicasPath: .*type integer/],
    [{ scale: { ...scale, statusReplicasPath: '.spec.replicas' } }, /a path in status/],
    [{ scale: { ...scale, labelSelectorPath: '.status.replicas' } }, /labelSelectorPath: .*type string/],
    [{ scale: { ...scale, selector: '.status.selector' } }, /no option "scale\.selector"/],
    [{ scale, status: undefined }, /the object has no field "status"/],
    [{ shortNames: ['PL'] }, /shortNames is invalid/],
    [{ categories: 'all' }, /categories "all" is invalid/],
  ];
  for (const [mistake, message] of mistakes) {
    it(`explain ${message.source}`, () => {
      assert.throws(() => toCrd(defineResource({ ...base, ...mistake })), message);
    });
  }
});

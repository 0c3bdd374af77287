import assert from 'node:assert/strict';
import { listRewritten } from '../../src/list-rewritten.js';

const app = 'k:{"name":"app"}';
const port = 'k:{"containerPort":53,"protocol":"TCP"}';
const container = {
  '.': {},
  'f:name': {},
  'f:image': {},
  'f:args': {},
  'f:resources': {},
  'f:ports': { [port]: { '.': {}, 'f:containerPort': {}, 'f:name': {} } },
};
const fieldsV1 = { 'f:spec': { 'f:paused': {}, 'f:containers': { [app]: container } } };
const toContainer = ['f:spec', 'f:containers', app];

const wanted = { name: 'app', image: 'app:1', args: ['a'], ports: [{ containerPort: 53, name: 'dns' }] };
const list = (body: object, ...containers: object[]) =>
  listRewritten({ spec: { paused: false, containers: [body] } }, { spec: { containers } }, fieldsV1);

describe('listRewritten', () => {
  it("passes over defaults, others' items, zero values and empty maps", () => {
    const ports = [{ containerPort: 53, name: 'dns', protocol: 'TCP' }];
    const stored = { ...wanted, ports, resources: { limits: { cpu: '1' } } };
    assert.deepEqual(list({ ...wanted, resources: {} }, { name: 'sidecar', image: 'other' }, stored), []);
  });

  it('names each value that differs, and an atomic list as a whole', () => {
    const ports = [{ containerPort: 53, name: 'renamed', protocol: 'TCP' }];
    assert.deepEqual(list(wanted, { name: 'app', image: 'mirror/app:1', args: ['a', 'b'], ports }), [
      [...toContainer, 'f:image'],
      [...toContainer, 'f:args'],
      [...toContainer, 'f:ports', port, 'f:name'],
    ]);
  });

  it('names the outermost part that is missing', () => {
    const { ports, ...stored } = wanted;
    assert.deepEqual(
      new Set(list(wanted, stored).map(String)),
      new Set([String([...toContainer, 'f:ports'])]),
    );
  });

  it('passes over an owned field that the body has dropped', () => {
    const { image, ...body } = wanted;
    assert.deepEqual(list(body, wanted), []);
  });
});

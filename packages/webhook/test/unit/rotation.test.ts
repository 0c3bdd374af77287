import assert from 'node:assert/strict';
import { systemClock } from '@keelson/timing';
import { dueIn, withNewCertificate } from '../../src/certificates/rotation.js';

const hour = 3_600_000;

describe('a successor of the serving certificate', () => {
  it('is due after two thirds of its lifetime, and at once for a new host', async () => {
    const issuance = { hosts: ['a.example.com', '127.0.0.1'], lifetime: 90 * hour, clock: systemClock };
    const { serving } = await withNewCertificate(undefined, issuance);
    assert.equal(Math.round(dueIn(serving, issuance) / hour), 60);
    assert.equal(dueIn(serving, { ...issuance, hosts: ['b.example.com'] }), 0);
  });
});

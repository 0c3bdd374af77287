import assert from 'node:assert/strict';
import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { systemClock } from '@keelson/timing';
import { pino } from 'pino';
import { until } from '../../../../test/support/until.js';
import {
  followCertificate,
  issueAuthority,
  issueClient,
  issueServing,
  type FollowedCertificate,
  type KeyPair,
} from '../../src/index.js';

const hour = 3_600_000;
const newAuthority = () => issueAuthority({ name: 'test', lifetime: hour });

describe('issuing', () => {
  it('signs for names and addresses, and never beyond the end of the CA', async () => {
    const authority = await newAuthority();
    const pair = await issueServing(authority, {
      hosts: ['a.b.svc', '127.0.0.1', '::1'],
      lifetime: 2 * hour,
    });
    const [root, leaf] = [new X509Certificate(authority.cert), new X509Certificate(pair.cert)];
    assert.deepEqual(
      [root.ca, leaf.ca, leaf.checkIssued(root), leaf.verify(root.publicKey)],
      [true, false, true, true],
    );
    assert.equal(leaf.subjectAltName, 'DNS:a.b.svc, IP Address:127.0.0.1, IP Address:0:0:0:0:0:0:0:1');
    assert.ok(Math.abs(Date.parse(root.validTo) - Date.now() - hour) < 60_000);
    assert.equal(leaf.validTo, root.validTo);
  });

  it('dates a certificate from the given time', async () => {
    const now = Date.parse('2001-01-01T12:00:00Z');
    const authority = await issueAuthority({ name: 'test', lifetime: 2 * hour, now });
    const { cert } = await issueServing(authority, { hosts: ['a'], lifetime: hour, now });
    const { validFrom, validTo } = new X509Certificate(cert);
    assert.deepEqual([Date.parse(validFrom), Date.parse(validTo)], [now - hour, now + hour]);
    await assert.rejects(issueServing(authority, { hosts: ['a'], lifetime: hour }), /The CA expired/);
  });

  it("puts a client's user and groups in the subject", async () => {
    const { cert } = await issueClient(await newAuthority(), { user: 'jo', groups: ['a'], lifetime: hour });
    const { subject, subjectAltName, keyUsage } = new X509Certificate(cert);
    assert.deepEqual([subject, subjectAltName, keyUsage], ['O=a\nCN=jo', undefined, ['1.3.6.1.5.5.7.3.2']]);
  });

  it('refuses a mismatched CA, no hosts and no lifetime', async () => {
    const [authority, { key }] = [await newAuthority(), await newAuthority()];
    await assert.rejects(
      issueServing({ ...authority, key }, { hosts: ['a'], lifetime: hour }),
      /does not belong/,
    );
    await assert.rejects(issueServing(authority, { hosts: [], lifetime: hour }), /no hosts/);
    await assert.rejects(issueAuthority({ name: 'test', lifetime: NaN }), /lifetime is NaN/);
  });
});

describe('following certificate files', () => {
  let directory: string, first: KeyPair, second: KeyPair, followed: FollowedCertificate;
  let changes: KeyPair[], warnings: string[];

  /** As a kubelet updates a Secret's volume. */
  function mount({ cert, key }: KeyPair): void {
    const version = mkdtempSync(`${directory}/..version`);
    writeFileSync(`${version}/tls.crt`, cert);
    writeFileSync(`${version}/tls.key`, key);
    symlinkSync(version, `${directory}/..next`);
    renameSync(`${directory}/..next`, `${directory}/..data`);
  }

  beforeEach(async () => {
    directory = mkdtempSync(`${tmpdir()}/keelson-certificates-`);
    [first, second, changes, warnings] = [await newAuthority(), await newAuthority(), [], []];
    mount(first);
    for (const name of ['tls.crt', 'tls.key']) symlinkSync(`..data/${name}`, `${directory}/${name}`);
    const log = pino({ level: 'warn' }, { write: (line) => warnings.push(line) });
    followed = await followCertificate(
      { directory },
      { log, interval: 5, onChange: (pair) => changes.push(pair) },
    );
  });

  afterEach(async () => {
    await followed.stop();
    rmSync(directory, { recursive: true });
  });

  it('sees each swap of the link', async () => {
    for (const pair of [second, first]) {
      mount(pair);
      await until(() => followed.current.cert === pair.cert);
    }
    assert.deepEqual(changes, [second, first]);
  });

  it('waits on the given clock, and cancels its timer on stop', async () => {
    const timers = new Set<() => void>();
    const setTimer = (callback: () => void) => {
      timers.add(callback);
      return () => void timers.delete(callback);
    };
    const files = await followCertificate(
      { directory },
      {
        log: pino({ level: 'silent' }),
        onChange: () => undefined,
        interval: hour,
        clock: { ...systemClock, setTimer },
      },
    );
    await until(() => timers.size === 1);
    mount(second);
    for (const fire of timers) fire();
    await until(() => files.current.cert === second.cert);
    await files.stop();
    assert.equal(timers.size, 0);
  });

  const otherType = generateKeyPairSync('ed25519')
    .privateKey.export({ type: 'pkcs8', format: 'pem' })
    .toString();
  for (const [name, damage] of Object.entries<() => Partial<KeyPair>>({
    'an empty certificate': () => ({ cert: '' }),
    'half a key': () => ({ key: second.key.slice(0, 100) }),
    'half a chain': () => ({ cert: second.cert + first.cert.slice(0, 200) }),
    'the old key': () => ({ key: first.key }),
    'a key of another type': () => ({ key: otherType }),
  })) {
    it(`keeps the old pair over ${name}, until that is mended`, async () => {
      mount({ ...second, ...damage() });
      await until(() => warnings.length > 0);
      assert.match(warnings[0]!, /previous certificate stays in use.*tls\.crt/);
      assert.deepEqual([followed.current, changes], [first, []]);
      mount(second);
      await until(() => changes.length > 0);
      assert.deepEqual(changes, [second]);
    });
  }
});

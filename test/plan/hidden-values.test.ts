import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { DryRunError } from 'keelson';
import { Job, Secret } from 'keelson/kinds';
import { operator, page, server, usePlans, type Body } from './apps.js';

describe('the values that a plan hides', () => {
  const { create, run, plan, show } = usePlans();

  it("never shows a Secret's value, not even where it is copied to or thrown", async () => {
    await create();
    const body =
      (password: string): Body =>
      async (_, { own }) => {
        await own(
          Secret.make({ metadata: { name: 'a' }, stringData: { password, pin: password.slice(-3) } }),
        );
        await own(page('a', { url: `db://me:${password}@db`, encoded: btoa(password) }));
        if (password.startsWith('new')) throw new Error(`Cannot log in with ${password}`);
      };
    await run(operator(body('old-hunter2x')));
    const report = await plan(operator(body('new-hunter3y')));
    assert.match(
      show(report),
      /data.password +\(hidden\) → \(hidden\)[^]*It fails: Cannot log in with \[redacted\]/,
    );
    const rotated = await plan(
      operator(async (_, { own }) => {
        await own(page('a', { url: 'db://me:new-hunter3y@db' }));
        throw new DryRunError('It would log in with new-hunter3y');
      }),
      { apply: [Secret.make({ metadata: { name: 'a' }, stringData: { password: 'new-hunter3y' } })] },
    );
    assert.doesNotMatch(JSON.stringify(rotated.objects[0]!.stops), /hunter/);
    assert.doesNotMatch(
      JSON.stringify(report),
      new RegExp(['hunter', btoa('old-hunter2x'), btoa('new-hunter3y'), btoa('r3y')].join('|')),
    );
  });

  it('hides env values and the passwords in URLs unless asked, also where new code moves them', async () => {
    await create();
    const env = (values: Record<string, string>) =>
      Object.entries(values).map(([name, value]) => ({ name, value }));
    const valueFrom = { secretKeyRef: { name: 'db', key: 'password' } };
    await run(
      operator(async (_, { own }) => {
        const values = {
          GONE: 'hush-gone',
          REF: 'hush-ref',
          MOVED: 'hush/moved',
          PIN: 'hush1',
          SET: 'hush-old',
        };
        await own(server('a', { env: env({ ...values, IMAGE: 'nginx:1.28' }) }));
        await own(server('doomed', { env: env({ A: 'hush-doomed' }) }));
        await own(page('a', { url: 'db://me:hush%2Fold@db/1' }));
      }),
    );
    const next = operator(async (_, { own, prune }) => {
      const args = ['--password=hush/moved'];
      const deployment = server('a', {
        image: 'nginx:1.29',
        args,
        env: [{ name: 'REF', valueFrom }, ...env({ SET: 'hush-new' })],
      });
      deployment.spec!.template.spec!.containers.push({
        name: 'side',
        image: 'side',
        env: env({ A: 'hush2' }),
      });
      await own(deployment);
      await own(server('new', { env: env({ A: 'hush-created' }) }));
      await own(page('a', { url: 'db://me:hush%2Fnew@db/2', pin: 'hush1', escaped: 'hush%2Fmoved' }));
      await own(Secret.make({ metadata: { name: 'db' }, stringData: { password: 'quiet/secret' } }));
      await prune();
      throw new Error('Cannot use hush-created, hush-doomed, db://me:hush3@db or db://me:quiet%2Fsecret@db');
    });
    const report = await plan(next);
    assert.doesNotMatch(JSON.stringify(report), /hush|quiet/);
    for (const line of [
      /image +nginx:1.28 → nginx:1.29/,
      /env\[SET\].value +\(hidden\) → \(hidden\)/,
      /env\[GONE\] +\{"name":"GONE","value":"\(hidden\)"\} → \(none\)/,
      /env\[REF\].valueFrom.secretKeyRef.name +\(none\) → db/,
      /data.url +db:..me:\[redacted\]@db.1 → db:..me:\[redacted\]@db.2/,
    ])
      assert.match(show(report), line);
    const asked = show(await plan(next, { showValues: true }));
    assert.match(asked, /hush-old → hush-new[^]*hush%2Fnew/);
    assert.doesNotMatch(asked, /quiet/);
  });

  it('hides the env values that the server quotes when it refuses a write or a file', async () => {
    await create();
    const job = (image: string) => {
      const env = ['hush', 'hush-long'].map((value, n) => ({ name: `A${n}`, value }));
      const spec = { restartPolicy: 'Never', containers: [{ name: 'a', image, env }] } as const;
      return Job.make({ metadata: { name: 'a' }, spec: { template: { spec: spec as never } } });
    };
    await run(operator((_, { own }) => own(job('old'))));
    const next = operator((_, { own }) => own(job('new')));
    assert.match(JSON.stringify(await plan(next, { showValues: true })), /hush-long/);
    assert.doesNotMatch(JSON.stringify(await plan(next)), /hush/);
    await assert.rejects(plan(next, { apply: [job('new')] }), (error) => {
      assert.match(inspect(error), /immutable/);
      assert.doesNotMatch(inspect(error), /hush/);
      return true;
    });
  });
});

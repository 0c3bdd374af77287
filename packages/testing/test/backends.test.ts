import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { connect, ConnectionError } from '@keelson/client';
import { Namespace } from '@keelson/resource/kinds';
import {
  folderOf,
  setVariables,
  start,
  startOnUsersCluster,
  usersCluster,
  Widget,
} from './support/fixtures.js';

describe('backends', () => {
  beforeEach(() => setVariables({ KEELSON_TEST_BACKEND: '', USE_EXISTING_CLUSTER: '' }));

  describe('local', () => {
    it("is the default, never touches KUBECONFIG's cluster, and leaves nothing behind", async () => {
      const relay = await (await usersCluster()).startRelay();
      setVariables({ KUBECONFIG: relay.kubeconfig });

      const env = await start({ crds: [Widget] });
      const name = await env.createNamespace();
      const manager = await env.run();
      assert.deepEqual(await manager.client.list(Widget), []);
      const outsider = await connect({ kubeconfig: env.kubeconfig });
      assert.ok(await outsider.find(Namespace, { name }));

      await env.stop();
      assert.deepEqual(relay.requests, []);
      assert.equal(existsSync(env.kubeconfig), false);
      await assert.rejects(outsider.create(Namespace.make({ metadata: { name: 'late' } })), ConnectionError);
      await outsider.close();
    });

    it('gives each worker of mocha --parallel its own cluster', async () => {
      const folder = folderOf({});
      const mocha = createRequire(import.meta.url).resolve('mocha/bin/mocha.js');
      const files = ['a', 'b'].map((name) => join(import.meta.dirname, 'support', `parallel-${name}.ts`));
      const flags = ['--no-config', '--node-option=import=tsx', '--parallel', '--jobs=2', '--timeout=55000'];
      const { stdout } = await promisify(execFile)(process.execPath, [mocha, ...flags, ...files], {
        env: { ...process.env, MEETING_PLACE: folder },
      });
      assert.match(stdout, /2 passing/);
      assert.equal(readdirSync(folder).length, 2);
    });
  });

  describe('existing', () => {
    for (const [name, value] of Object.entries({
      KEELSON_TEST_BACKEND: 'existing',
      USE_EXISTING_CLUSTER: 'true',
    })) {
      it(`uses KUBECONFIG when ${name} is ${value}`, async () => {
        const relay = await (await usersCluster()).startRelay();
        setVariables({ KUBECONFIG: relay.kubeconfig, [name]: value });

        assert.equal((await start({})).kubeconfig, relay.kubeconfig);
        assert.notDeepEqual(relay.requests, []);
      });
    }

    it('deletes its own namespaces on stop, and no others', async () => {
      const [env, other] = [await startOnUsersCluster(), await startOnUsersCluster()];
      const [own, deleted, foreign] = [
        await env.createNamespace(),
        await env.createNamespace(),
        await other.createNamespace(),
      ];
      await env.client.delete(await env.client.get(Namespace, { name: deleted }));
      await env.stop();

      assert.equal((await other.client.get(Namespace, { name: own })).status?.phase, 'Terminating');
      assert.equal((await other.client.get(Namespace, { name: foreign })).status?.phase, 'Active');
    });

    it('names a kubeconfig that is missing', async () => {
      const kubeconfig = join(folderOf({}), 'absent.yaml');
      await assert.rejects(start({ backend: 'existing', kubeconfig }), /absent\.yaml/);
    });
  });

  it('refuses an unknown backend, and says where the name came from', async () => {
    await assert.rejects(start({ backend: 'kind' as 'local' }), /backend option is "kind".*local, existing/);
    setVariables({ KEELSON_TEST_BACKEND: 'toString' });
    await assert.rejects(start({}), /KEELSON_TEST_BACKEND is "toString"/);
  });

  it('does not take a kubeconfig as a wish to use its cluster', async () => {
    const { kubeconfig } = await usersCluster();
    await assert.rejects(start({ kubeconfig }), /pass backend: 'existing'/);
  });
});

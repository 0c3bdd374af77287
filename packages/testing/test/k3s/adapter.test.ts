import assert from 'node:assert/strict';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { startK3s, type K3sModule } from '../../src/backends/k3s.js';

type Start = InstanceType<K3sModule['K3sContainer']>['start'];

const withContainer = (start: Start) =>
  startK3s('k3s:test', async () => ({
    K3sContainer: class {
      start = start;
    },
    TestContainers: { exposeHostPorts: () => Promise.reject(new Error('no sshd image')) },
  }));

describe('the k3s adapter', () => {
  let stops: number;
  const stop = async () => stops++;
  beforeEach(() => {
    stops = 0;
  });

  it('keeps the kubeconfig private, and removes it with the container', async () => {
    const cluster = await withContainer(async () => ({ getKubeConfig: () => 'clusters: []\n', stop }));
    assert.equal(readFileSync(cluster.kubeconfig, 'utf8'), 'clusters: []\n');
    await assert.rejects(cluster.expose!(1), /no route to webhooks.*no sshd image/);
    assert.equal(statSync(cluster.kubeconfig).mode & 0o777, 0o600);
    assert.equal(stops, 0);

    await cluster.stop();
    assert.equal(existsSync(dirname(cluster.kubeconfig)), false);
    assert.equal(stops, 1);
  });

  it('stops a container that gives no kubeconfig', async () => {
    const getKubeConfig = () => assert.fail('no port');
    await assert.rejects(
      withContainer(async () => ({ getKubeConfig, stop })),
      /no port/,
    );
    assert.equal(stops, 1);
  });

  it('says that there is no container engine', async () => {
    const cause = new Error('Could not find a working container runtime strategy');
    await assert.rejects(
      withContainer(() => Promise.reject(cause)),
      { message: /found no container engine\. Start Docker.*backend: 'local'/, cause },
    );
  });

  it('names the image that does not start', async () => {
    await assert.rejects(
      withContainer(() => Promise.reject(new Error('manifest unknown'))),
      /could not start k3s:test: manifest unknown\. Check .*privileged/,
    );
  });

  it('does not call a broken package a missing one', async () => {
    await assert.rejects(
      startK3s('k3s:test', () => import(['absent', 'dependency'].join('-'))),
      /which failed to load \(Cannot find package 'absent-dependency'/,
    );
  });
});

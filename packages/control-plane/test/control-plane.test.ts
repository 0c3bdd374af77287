import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { ControlPlane } from '../src/index.js';
import { controllerManagerOf } from '../src/servers/controller-manager.js';
import { Api, configMaps } from './support/api.js';
import { until } from './support/until.js';

const whoAmI = '/apis/authentication.k8s.io/v1/selfsubjectreviews';

describe('ControlPlane', () => {
  let plane: ControlPlane;
  let admin: Api;
  let accountToken: string;

  before(async () => {
    plane = await ControlPlane.start();
    admin = new Api(plane.url, { ca: plane.ca, token: plane.token });
    const accounts = '/api/v1/namespaces/default/serviceaccounts';
    await admin.send('POST', accounts, { metadata: { name: 'robot' } });
    accountToken = (await admin.send('POST', `${accounts}/robot/token`, {})).body.status!.token!;
  });

  after(() => plane.stop());

  it('has the built-in roles, and takes a pod without a ServiceAccount', async () => {
    assert.equal((await admin.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/view')).code, 200);
    const pod = { metadata: { name: 'a' }, spec: { containers: [{ name: 'a', image: 'a' }] } };
    assert.equal((await admin.send('POST', '/api/v1/namespaces/default/pods', pod)).code, 201);
  });

  it('says how to get a controller manager that is missing', () => {
    const binaries = { ...plane.binaries, controllerManager: undefined };
    assert.throws(() => controllerManagerOf(binaries), /needs kube-controller-manager.*KUBEBUILDER_ASSETS/);
  });

  it('issues client certificates, whose users are subject to RBAC', async () => {
    const pair = await plane.issueClientCertificate('Doe, "J"', ['a', 'b+c']);
    const user = new Api(plane.url, { ca: plane.ca, ...pair });
    const { username, groups } = (await user.send('POST', whoAmI, {})).body.status!.userInfo!;
    assert.deepEqual([username, groups], ['Doe, "J"', ['a', 'b+c', 'system:authenticated']]);
    assert.equal((await user.get(configMaps)).code, 403);
  });

  it('writes kubeconfigs that kubectl accepts', async () => {
    const kubectl = (kubeconfig: string, ...args: string[]) =>
      execFileSync(
        plane.binaries.kubectl!,
        ['--kubeconfig', kubeconfig, '--cache-dir', plane.directory, ...args],
        {
          encoding: 'utf8',
        },
      );
    const robot = await plane.writeKubeconfig({ token: accountToken, namespace: 'elsewhere' });
    assert.match(kubectl(plane.kubeconfig, 'auth', 'whoami'), /system:masters/);
    assert.match(kubectl(robot, 'auth', 'whoami'), /system:serviceaccount:default:robot/);
    assert.match(kubectl(robot, 'config', 'view'), /namespace: elsewhere/);
  });

  it('restarts the API server with the same port, data and keys, and new flags', async () => {
    await admin.createConfigMap('survivor');
    await assert.rejects(plane.startApiServer(), /already running/);
    const relay = await plane.startRelay();
    const relayed = new Api(relay.url, { ca: plane.ca, token: plane.token });
    const watch = await relayed.watch();

    await plane.stopApiServer();
    await assert.rejects(admin.get('/version'), { code: 'ECONNREFUSED' });
    await assert.rejects(relayed.get('/version'), { code: 'ECONNRESET' });
    await until(() => watch.state === 'broken');

    await plane.startApiServer(['--anonymous-auth=false']);
    assert.ok(await relayed.hasConfigMap('survivor'));
    assert.equal((await new Api(plane.url, { ca: plane.ca, token: accountToken }).get('/api')).code, 200);
    assert.equal((await new Api(plane.url, { ca: plane.ca }).get('/version')).code, 401);
  });

  it('goes back to a snapshot, and to its resource versions', async () => {
    await admin.createConfigMap('early');
    const restore = await plane.snapshot();
    let latest = '';
    for (let i = 0; i < 30; i++)
      latest = (await admin.createConfigMap(`late-${i}`)).body.metadata.resourceVersion;
    await restore();
    assert.deepEqual([await admin.hasConfigMap('early'), await admin.hasConfigMap('late-0')], [true, false]);
    assert.ok(Number((await admin.createConfigMap('next')).body.metadata.resourceVersion) < Number(latest));
  });

  it('stops with a watch open, twice over, and leaves nothing', async () => {
    const relay = await plane.startRelay();
    const watch = await admin.watch();
    await Promise.all([plane.stop(), plane.stop()]);
    await until(() => watch.state === 'broken');
    assert.equal(existsSync(plane.directory), false);
    await assert.rejects(new Api(relay.url, { ca: plane.ca }).get('/version'), { code: 'ECONNREFUSED' });
    await assert.rejects(plane.startApiServer(), /was stopped/);
  });
});

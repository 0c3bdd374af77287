import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { platform } from '../src/binaries/binaries.js';
import { versionOf } from '../src/binaries/version.js';
import { findBinaries } from '../src/index.js';
import { runChild } from './support/child.js';
import { ReleaseServer } from './support/release-server.js';
import { useScratch, writeFakeBinaries, writeScript } from './support/scratch.js';
import { until } from './support/until.js';

describe('findBinaries', () => {
  const scratch = useScratch();
  let releases: ReleaseServer;
  let env: NodeJS.ProcessEnv;
  let progress: string[];

  const find = (version?: string) =>
    findBinaries({ version, env, onProgress: (line) => progress.push(line) });
  const cacheEntries = () => readdirSync(scratch('cache/kubernetes', platform));

  beforeEach(async () => {
    releases = new ReleaseServer();
    const versions = ['1.34.2', '1.34.10', '1.34.11-rc.0', '1.34.9', '1.3.0', '1.33.0'];
    const index = await releases.start(scratch('releases'), versions);
    env = { KEELSON_CACHE_DIR: scratch('cache'), KEELSON_ENVTEST_INDEX: index, PATH: scratch('bin') };
    progress = [];
  });

  afterEach(() => releases.stop());

  it('prefers TEST_ASSET_* to KUBEBUILDER_ASSETS, and both to a download', async () => {
    env.KUBEBUILDER_ASSETS = writeFakeBinaries(scratch('assets'), '1.30.1');
    env.TEST_ASSET_ETCD = writeScript(scratch('my-etcd'), '');
    assert.deepEqual(await find(), {
      etcd: scratch('my-etcd'),
      apiServer: scratch('assets/kube-apiserver'),
      kubectl: scratch('assets/kubectl'),
    });
    assert.equal(releases.downloads, 0);
  });

  it('names a variable that points at nothing, or at another version than was asked for', async () => {
    env.KUBEBUILDER_ASSETS = scratch('assets');
    await assert.rejects(find(), /KUBEBUILDER_ASSETS is .* lacks etcd/);
    writeFakeBinaries(scratch('assets'), '1.30.1');
    await assert.rejects(find('1.34'), /1\.34 was asked for, but .* is 1\.30\.1/);
    env.TEST_ASSET_ETCD = scratch('missing');
    await assert.rejects(find(), /TEST_ASSET_ETCD is .* does not exist/);
  });

  it('refuses a malformed version, and lists the releases for an unknown one', async () => {
    await assert.rejects(find('../1.34'), /not a Kubernetes version/);
    await assert.rejects(find('1.99'), /no release 1\.99 .* 1\.33\.0, 1\.34\.2.*KUBEBUILDER_ASSETS/s);
  });

  it('downloads the newest stable patch once, and shows progress', async () => {
    const binaries = await find();
    assert.equal(await versionOf(binaries.apiServer), '1.34.10');
    assert.match(progress.at(-1)!, /100%/);
    assert.deepEqual(await find('v1.34.10'), binaries);
    assert.equal(releases.downloads, 1);
    assert.equal(await versionOf((await find('1.3')).apiServer), '1.3.0');
  });

  it('downloads through the proxy that the environment names, unless NO_PROXY covers the host', async () => {
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url = '' }, socket) => {
      tunnels.push(url);
      if (url.endsWith(':443')) return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(url.split(':')[1]), '127.0.0.1'), socket, () => undefined);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    try {
      Object.assign(env, { http_proxy: address, NO_PROXY: '127.0.0.1' });
      await find('1.33');
      assert.equal(tunnels.join(), '');
      delete env.NO_PROXY;
      await find('1.3');
      assert.deepEqual([tunnels.length > 0, releases.downloads], [true, 2]);

      delete env.http_proxy;
      Object.assign(env, {
        HTTPS_PROXY: address,
        KEELSON_ENVTEST_INDEX: 'https://releases.invalid/index.yaml',
      });
      await assert.rejects(find(), /could not reach .*check HTTPS_PROXY/);
      assert.equal(tunnels.at(-1), 'releases.invalid:443');
    } finally {
      proxy.close();
    }
  });

  it('caches under XDG_CACHE_HOME unless KEELSON_CACHE_DIR is set', async () => {
    env.XDG_CACHE_HOME = scratch('xdg');
    assert.ok((await find()).etcd.startsWith(scratch('cache/')));
    delete env.KEELSON_CACHE_DIR;
    assert.ok((await find()).etcd.startsWith(scratch('xdg/keelson/')));
  });

  it('caches nothing from a tampered or broken download', async () => {
    releases.behaviour = 'tampered';
    await assert.rejects(find(), /SHA-512 of envtest-v1\.34\.10/);
    releases.behaviour = 'broken';
    await assert.rejects(find(), /broke off/);
    assert.deepEqual(cacheEntries(), []);
  });

  it('recovers from an install that was killed', async () => {
    releases.behaviour = 'stuck';
    const child = runChild('await keelson.findBinaries();', env);
    await until(() => releases.downloads === 1).finally(() => child.kill('SIGKILL'));
    await once(child, 'exit');
    assert.match(cacheEntries().join(), /^installing-/);
    releases.behaviour = 'honest';
    await find();
    assert.deepEqual(cacheEntries(), ['1.34.10']);
  });

  it('lets concurrent installs agree on one copy', async () => {
    const results = await Promise.all([find(), find(), find()]);
    assert.equal(new Set(results.map((binaries) => binaries.apiServer)).size, 1);
    assert.deepEqual(cacheEntries(), ['1.34.10']);
  });

  it('installs from conda-forge alone when micromamba is on PATH', async () => {
    writeFakeBinaries(scratch('conda/bin'), '1.33.4');
    writeScript(
      scratch('bin/micromamba'),
      `echo "$@" >${scratch('args')}; /bin/cp -R ${scratch('conda')} "$5"`,
    );
    assert.equal(await versionOf((await find('1.33')).apiServer), '1.33.4');
    const args = readFileSync(scratch('args'), 'utf8');
    assert.match(args, /--override-channels --channel conda-forge kubernetes-server=1\.33 /);
    assert.equal(releases.downloads, 0);
  });

  it('downloads when micromamba fails, and reports both if that fails too', async () => {
    writeScript(scratch('bin/micromamba'), 'echo nothing provides it >&2; exit 1');
    assert.equal(await versionOf((await find('1.33')).apiServer), '1.33.0');
    await assert.rejects(find('1.99'), /conda-forge: .*nothing provides it.*envtest releases: no release/s);
  });
});

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ControlPlane, findBinaries, type Binaries } from '../src/index.js';
import { runChild } from './support/child.js';
import { useScratch, writeScript } from './support/scratch.js';
import { until } from './support/until.js';

function processesNaming(text: string): string[] {
  const commands = execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' });
  return commands.split('\n').filter((command) => command.includes(text));
}

describe('server processes', () => {
  const scratch = useScratch();
  let binaries: Binaries;

  before(async () => (binaries = await findBinaries()));

  /** The real binary, with `body` run first unless only its version is asked for. */
  const wrap = (binary: 'etcd' | 'apiServer', body: string): Binaries => {
    const script = `if [ "$1" != --version ]; then\n${body}\nfi\nexec "${binaries[binary]}" "$@"`;
    return { ...binaries, [binary]: writeScript(scratch(binary), script) };
  };

  it('show the output of a server that fails, and clean up', async () => {
    const recording = wrap('etcd', `printf %s "$1" >${scratch('flag')}`);
    await assert.rejects(
      ControlPlane.start({ binaries: recording, apiServerFlags: ['--no-such-flag'] }),
      /kube-apiserver failed to start: .* exited with code 1.*unknown flag: --no-such-flag/s,
    );
    const directory = dirname(readFileSync(scratch('flag'), 'utf8').replace('--data-dir=', ''));
    assert.deepEqual(processesNaming(directory), []);
    assert.equal(existsSync(directory), false);
  });

  it('name a binary that cannot be run', async () => {
    const missing = { ...binaries, etcd: scratch('missing') };
    await assert.rejects(ControlPlane.start({ binaries: missing }), /Could not run .*missing/);
  });

  it('try another port after losing a race for one', async () => {
    // On the first run only, the peer listener takes the clients' port.
    const racing = wrap(
      'etcd',
      `[ -e ${scratch('runs')} ] || set -- "$@" "--listen-peer-urls=http:\${2#*https:}"
       echo "$2" >>${scratch('runs')}`,
    );
    const start = ControlPlane.start({ binaries: racing, apiServerFlags: ['--past-etcd'] });
    await assert.rejects(start, /unknown flag: --past-etcd/);
    assert.equal(readFileSync(scratch('runs'), 'utf8').trim().split('\n').length, 2);
  });

  for (const signal of ['SIGKILL', 'SIGINT'] as const) {
    it(`end when their owner gets ${signal}, and a later start sweeps their folder`, async () => {
      const env = { ...process.env, KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT: 'true' };
      const child = runChild('console.log((await keelson.ControlPlane.start()).directory);', env);
      const startAnother = () =>
        assert.rejects(ControlPlane.start({ binaries: { etcd: '', apiServer: '' } }));
      let [output, directory] = ['', ''];
      child.stderr.on('data', (chunk) => (output += String(chunk)));
      child.stdout.on('data', (chunk) => (directory += String(chunk).trim()));
      try {
        await until(() => directory !== '');
        assert.match(output, /Serving securely/);
        assert.ok(processesNaming(directory).length >= 2);
        await startAnother();
        assert.ok(existsSync(directory), 'the folder of a live owner was swept');
      } finally {
        process.kill(-child.pid!, signal);
      }
      await once(child, 'exit');
      await until(() => processesNaming(directory).length === 0);
      await startAnother();
      assert.equal(existsSync(directory), false);
    });
  }
});

import { once } from 'node:events';
import { findBinaries } from '@keelson/control-plane';
import { TestEnvironment } from 'keelson/testing';
import { Website } from '../../examples/website/src/api.js';
import { WebsiteReconciler } from '../../examples/website/src/reconciler.js';
import { stablePort } from '../../packages/cli/src/dev/ports.js';
import { giveTour } from './tour.js';

const quote = (word: string): string =>
  /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

export async function runDemo(): Promise<void> {
  console.log('Starting etcd and kube-apiserver');
  const { kubectl = 'kubectl', controllerManager } = await findBinaries();
  const workloads = controllerManager !== undefined;

  // The listeners stay, as one Ctrl-C arrives twice: from the terminal, and again from npm.
  const interrupt = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupt.abort());
  const interrupted = once(interrupt.signal, 'abort');

  // Named, so that no variable can point the demo at a real cluster.
  const env = await TestEnvironment.start({ backend: 'local', crds: [Website], workloads });
  try {
    const inspectorBindAddress = `:${await stablePort(process.cwd())}`;
    const { urls } = await env.run(new WebsiteReconciler(), { inspectorBindAddress });
    console.log(`The inspector is at ${urls.inspector ?? ''}`);
    if (!interrupt.signal.aborted) await Promise.race([interrupted, giveTour(env, workloads)]);
    if (interrupt.signal.aborted) process.exitCode = 130;
    else if (process.stdin.isTTY && process.stdout.isTTY) {
      const command = `${quote(kubectl)} --kubeconfig ${quote(env.kubeconfig)}`;
      console.log('\nThe operator is still running. In another terminal, try:\n');
      console.log(`  ${command} get websites,configmaps,deployments,pods,services\n`);
      console.log(`To see why each reconcile ran, open ${urls.inspector ?? ''}`);
      console.log('Press Ctrl-C to stop.');
      await interrupted;
    }
  } finally {
    await env.stop();
  }
  console.log('\nStopped the operator and the control plane.');
}

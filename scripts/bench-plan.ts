// `npm run bench:plan`: the time and memory of a plan over converged objects, in a process of its own.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { mergePatch } from 'keelson';
import { Deployment } from 'keelson/kinds';
import { TestEnvironment } from 'keelson/testing';
import { Website } from '../examples/website/src/api.js';
import { WebsiteReconciler } from '../examples/website/src/reconciler.js';

const count = Number(process.argv[2] ?? 1000);
/**
 * The Dockerfile's flag, and the heap limit that Node.js picks in a container of 256Mi. Without them, V8 sizes its heap
 * by the machine, and the RSS mostly measures garbage.
 */
const nodeFlags = ['--max-semi-space-size=4', '--max-old-space-size=256'];
const main = `
  import { existsSync, readFileSync } from 'node:fs';
  import { Manager, optionsFromFlags } from 'keelson';
  import { WebsiteReconciler } from './examples/website/src/reconciler.ts';
  class Release extends WebsiteReconciler {
    reconcile(site, context) {
      const html = site.spec.html + process.env.FOOTER;
      return super.reconcile({ ...site, spec: { ...site.spec, html } }, context);
    }
  }
  Object.defineProperty(Release, 'name', { value: WebsiteReconciler.name });
  await new Manager(optionsFromFlags({ name: 'website' })).add(new Release()).run();
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  // On Linux, maxRSS starts at the size of the parent process.
  const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : '';
  const peak = /VmHWM:\\s*(\\d+)/.exec(status)?.[1] ?? maxRSS;
  console.log(\`\${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s of CPU, peak RSS \${Math.round(peak / 1024)} MiB\`);
`;
const folder = mkdtempSync(join(tmpdir(), 'keelson-plan-'));
const outfile = join(folder, 'main.mjs');
const env = await TestEnvironment.start({ crds: [Website] });

async function converge(): Promise<void> {
  const manager = await env.run(Object.assign(new WebsiteReconciler(), { concurrency: 8 }), {
    kubeconfig: env.kubeconfig,
  });
  await env.settled({ timeout: 600_000 });
  await manager.stop();
}

function markReady(deployment: Deployment): Promise<unknown> {
  const { replicas } = deployment.spec;
  const pods = { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
  const conditions = [
    { type: 'Available', status: 'True' },
    { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
  ];
  const status = { ...pods, conditions, observedGeneration: deployment.metadata.generation };
  return env.client.status().patch(deployment, mergePatch({ status }));
}

/** Plans a release that adds `footer` to each page, which changes a ConfigMap and restarts a Deployment. */
async function measure(title: string, footer = ''): Promise<void> {
  const args = [...nodeFlags, outfile, '--plan', '--kubeconfig', env.kubeconfig];
  const options = { env: { ...process.env, FOOTER: footer }, maxBuffer: Infinity };
  const began = performance.now();
  const output = await new Promise<string>((resolve, reject) => {
    execFile(process.execPath, args, options, (error, stdout) => {
      if ((error ? error.code : 0) === (footer ? 2 : 0)) resolve(stdout);
      else reject(new Error(`The plan has the wrong verdict.\n${stdout.slice(-2000)}`, { cause: error }));
    });
  });
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  const [summary, usage] = output.trim().split('\n').slice(-2);
  console.log(`${title}: ${seconds} s, ${usage ?? ''}\n  ${summary ?? ''}`);
}

try {
  const banner = {
    js: "import { createRequire as from } from 'node:module'; const require = from(import.meta.url);",
  };
  await build({
    stdin: { contents: main, resolveDir: '.' },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner,
  });
  await Promise.all(
    Array.from({ length: count }, (_, n) =>
      env.client.apply(Website.make({ metadata: { name: `site-${n}` }, spec: { html: `<h1>${n}</h1>` } })),
    ),
  );
  await converge();
  await measure('None ready');
  await Promise.all((await env.client.list(Deployment)).map(markReady));
  await converge();
  await measure('All ready');
  await measure('All change', '<footer></footer>');
} finally {
  await env.stop();
  rmSync(folder, { recursive: true });
}

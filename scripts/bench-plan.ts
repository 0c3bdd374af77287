// `npm run bench:plan`: the time and memory of a plan over converged objects, in a process of its own.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { TestEnvironment } from 'keelson/testing';
import { Website } from '../examples/website/src/api.js';
import { WebsiteReconciler } from '../examples/website/src/reconciler.js';

const count = Number(process.argv[2] ?? 1000);
const main = `
  import { Manager, optionsFromFlags } from 'keelson';
  import { WebsiteReconciler } from './examples/website/src/reconciler.ts';
  await new Manager(optionsFromFlags({ name: 'website' })).add(new WebsiteReconciler()).run();
  console.log(\`Peak RSS: \${Math.round(process.resourceUsage().maxRSS / 1024)} MiB\`);
`;
const folder = mkdtempSync(join(tmpdir(), 'keelson-plan-'));
const env = await TestEnvironment.start({ crds: [Website] });
try {
  const outfile = join(folder, 'main.mjs');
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
  let began = performance.now();
  const manager = await env.run(Object.assign(new WebsiteReconciler(), { concurrency: 8 }), {
    kubeconfig: env.kubeconfig,
  });
  await env.settled({ timeout: 600_000 });
  await manager.stop();
  const converging = performance.now() - began;

  began = performance.now();
  // It rejects unless the exit code is 0, which means no change.
  const { stdout } = await promisify(execFile)(process.execPath, [
    outfile,
    '--plan',
    '--kubeconfig',
    env.kubeconfig,
  ]);
  const planning = performance.now() - began;
  console.log(stdout.trim().split('\n').slice(-2).join('\n'));
  console.log(
    `The plan took ${(planning / 1000).toFixed(1)} s, ${(planning / converging).toFixed(2)} times as long as converging.`,
  );
} finally {
  await env.stop();
  rmSync(folder, { recursive: true });
}

// `npm run bench:reconcile`: a table of 100 cases with `env.reconcile`, beside the same with a running manager.
import { shareEnvironment } from 'keelson/testing';
import { Website } from '../examples/website/src/api.js';
import { WebsiteReconciler } from '../examples/website/src/reconciler.js';

const cases = 100;
const shared = shareEnvironment({ crds: [Website] });

const buildSite = (replicas: number): ReturnType<typeof Website.make> =>
  Website.make({ metadata: { namespace: shared.namespace, name: 'a' }, spec: { html: 'hi', replicas } });

const ways: Record<string, (replicas: number) => Promise<void>> = {
  'env.reconcile': async (replicas) => {
    const { error, writes } = await shared.env.reconcile(new WebsiteReconciler(), buildSite(replicas), {
      rbac: true,
    });
    if (error ?? writes.length !== 4)
      throw new Error(`The reconcile made ${writes.length} writes.`, { cause: error });
  },
  'env.run and env.settled': async (replicas) => {
    await shared.env.run(new WebsiteReconciler(), { rbac: true });
    await shared.env.client.apply(buildSite(replicas));
    await shared.env.settled();
  },
};

await shared.hooks.beforeAll();
try {
  let first: number | undefined;
  for (const [name, runCase] of Object.entries(ways)) {
    const began = performance.now();
    for (let n = 0; n < cases; n++) {
      await shared.hooks.beforeEach();
      await runCase(n);
      await shared.hooks.afterEach();
    }
    const seconds = (performance.now() - began) / 1000;
    first ??= seconds;
    console.log(
      `${name}: ${seconds.toFixed(1)} s for ${cases} cases with their hooks, ${(seconds / first).toFixed(2)} times the first`,
    );
  }
} finally {
  await shared.hooks.afterAll();
}

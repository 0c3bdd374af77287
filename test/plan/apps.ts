// What the tests of single plans share: two kinds, a reconciler around any body, and a server.
import { allow, defineResource, Reconciler } from 'keelson';
import type { Context, ObjectOf, PlanReport } from 'keelson';
import { ConfigMap, Deployment, Job, Secret } from 'keelson/kinds';
import { shareEnvironment, type TestPlanOptions } from 'keelson/testing';
import { z } from 'zod';
import { formatReport } from '../../packages/plan/src/format.js';
import { assertPredicts, runForReal } from './oracle.js';

export const common = {
  group: 'plan.example.com',
  version: 'v1',
  status: z.object({ note: z.string().optional() }),
} as const;
export const App = defineResource({ ...common, kind: 'App', spec: z.object({ size: z.int().default(3) }) });
export const Part = defineResource({ ...common, kind: 'Part', spec: z.object({ size: z.int().default(3) }) });
export type App = ObjectOf<typeof App>;
export type Body = (app: App, context: Context<App>) => Promise<unknown>;

export function operator(body: Body, fields = {}): Reconciler<App> {
  class Planned extends Reconciler<App> {
    readonly kind = App;
    override readonly dryRunSafe = true;
    override readonly owns = [ConfigMap, Deployment, Job, Secret, Part];
    override readonly permissions = [allow(ConfigMap, ['update'])];
    async reconcile(app: App, context: Context<App>) {
      await body(app, context);
    }
  }
  return Object.assign(new Planned(), fields);
}

export const page = (name: string, data: Record<string, string> = { a: '1' }) =>
  ConfigMap.make({ metadata: { name }, data });
export function server(name: string, container = {}, { replicas = 3, app = name } = {}) {
  const containers = [{ name: 'nginx', image: 'nginx:1.28', ...container }];
  const template = { metadata: { labels: { app } }, spec: { containers } };
  return Deployment.make({
    metadata: { name },
    spec: { replicas, selector: { matchLabels: { app } }, template },
  });
}

/** Call it in a `describe`, to which it adds the hooks of a shared environment. */
export function usePlans() {
  const shared = shareEnvironment({ crds: [App, Part] });
  before(shared.hooks.beforeAll);
  beforeEach(shared.hooks.beforeEach);
  afterEach(shared.hooks.afterEach);
  after(shared.hooks.afterAll);

  const create = (name = 'shop', labels = {}) =>
    shared.env.client.apply(App.make({ metadata: { namespace: shared.namespace, name, labels } }));
  const run = (...reconcilers: Reconciler<App>[]) => runForReal(shared.env, reconcilers, shared.namespace);
  const plan = (reconciler: Reconciler<App>, options: TestPlanOptions = {}) =>
    shared.env.plan(reconciler, { namespace: shared.namespace, ...options });
  const show = (report: PlanReport) =>
    formatReport(
      JSON.parse(JSON.stringify(report).replaceAll(shared.namespace, 'default')) as PlanReport,
      (_, text) => text,
    );
  /** Plans, runs, compares the two, and resolves to the plan's text. */
  async function foresee(body: Body, fields = {}): Promise<string> {
    const report = await plan(operator(body, fields), { showValues: true });
    assertPredicts(report, await run(operator(body, fields)), show(report));
    return show(report);
  }

  return { shared, create, run, plan, show, foresee };
}

import assert from 'node:assert/strict';
import { defineResource, toCrd } from 'keelson';
import { z } from 'zod';
import { common, operator, page, usePlans, type Body } from './apps.js';

describe("a plan, where the project's CRD differs from the cluster's", () => {
  const { create, plan, show } = usePlans();

  it("shows a status field that only the project's CRD has, and fails on one that neither has", async () => {
    await create();
    const status = z.object({
      note: z.string().optional(),
      ports: z.array(z.object({ port: z.int() })).optional(),
    });
    const kind = defineResource({
      ...common,
      kind: 'App',
      spec: z.object({ size: z.int().default(3) }),
      status,
    });
    const setting = (fields: object, more = {}) =>
      operator((_, { setStatus }) => Promise.resolve().then(() => setStatus(fields)), { kind, ...more });
    const fields = { note: 'a', ports: [{ port: 80 }] };
    // With a finalizer, the status is the plan's second write to the object.
    for (const more of [{}, { finalize: () => undefined }])
      assert.match(
        show(await plan(setting(fields, more))),
        /status.ports +\(none\) → \[\{"port":80\}\][^]*0 failing/,
      );
    assert.match(show(await plan(setting({ typo: 1 }))), /dropped status.typo[^]*1 failing/);
  });

  it("says how the project's CRD differs, and gives the reconciler its new defaults", async () => {
    await create();
    const spec = z.object({ size: z.int().max(5).default(3), tier: z.string().default('gold') });
    const body: Body = (app, { own }) => own(page((app.spec as { tier?: string }).tier ?? 'none'));
    const Next = defineResource({ ...common, kind: 'App', spec });
    const report = await plan(operator(body, { kind: Next }));
    assert.match(
      show(report),
      /^The CRD apps.plan.example.com differs.* \d changes? can break .*\ndefault\/shop \(App\)\n {2}\+ ConfigMap default\/gold/,
    );
    assert.match(report.crds[0]!.breakingChanges.join(), /spec.size: maximum went from \d+ to 5 \[bound\]/);
    const Absent = defineResource({ ...common, kind: 'Absent', spec });
    assert.deepEqual((await plan(operator(body, { kind: Absent }))).crds, [
      { name: toCrd(Absent).metadata.name, state: 'missing', breakingChanges: [] },
    ]);
  });
});

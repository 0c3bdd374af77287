import assert from 'node:assert/strict';
import { Reconciler, TerminalError, type Context } from '@keelson/controller';
import { defineResource, immutable, type ObjectOf } from '@keelson/resource';
import { ConfigMap, DaemonSet, Secret } from '@keelson/resource/kinds';
import { z } from 'zod';
import type { ExploreOptions } from '../../src/index.js';
import { shared } from './shared.js';

const Shelf = defineResource({
  group: 'kit.example.com',
  version: 'v1',
  kind: 'Shelf',
  spec: z.object({
    size: z.int().min(0).max(3).default(1),
    label: z.literal('new').optional(),
    wood: z.enum(['oak', 'ash']).default('oak').check(immutable()),
  }),
  status: z.object({ id: z.string().optional() }),
});
type Shelf = ObjectOf<typeof Shelf>;
type Body = (shelf: Shelf, context: Context<Shelf>) => Promise<unknown>;

const page = (name: string, data: Record<string, string> = { a: 'b' }) =>
  ConfigMap.make({ metadata: { name }, data });

function explore(body: Body, options: Partial<ExploreOptions<Shelf>> = {}, fields = {}) {
  class Explored extends Reconciler<Shelf> {
    readonly kind = Shelf;
    override readonly owns = [ConfigMap, Secret];
    async reconcile(shelf: Shelf, context: Context<Shelf>) {
      await body(shelf, context);
    }
  }
  const sample = Shelf.make({ metadata: { name: 'a' } }) as Shelf;
  return shared.env.explore({
    components: () => [Object.assign(new Explored(), fields)],
    sample,
    combine: false,
    ...options,
  });
}

export function describeExplore(): void {
  before(() => shared.env.installCrds([Shelf]));

  it('finds state that depends on the past, shrinks it, and prints specs that replay it', async () => {
    const forgetsToPrune: Body = ({ spec }, { own }) => own(page(spec.label ?? 'plain'));
    const { message } = await explore(forgetsToPrune, { fixed: ['spec.size', 'spec.wood'] }).then(
      () => assert.fail(),
      (error: unknown) => error as Error,
    );
    assert.match(
      message,
      /differs from that of a new object.*\n {2}ConfigMap <namespace>\/plain should not exist\nAfter the sample, then spec.label = "new"\.\n/,
    );
    const replay = JSON.parse(/replay: (\[[^]*\])/.exec(message)![1]!.replace(/,\s*\]$/, ']')) as object[];
    assert.deepEqual(replay, [{}, { label: 'new' }]);
    await assert.rejects(explore(forgetsToPrune, { replay }), /plain should not exist/);
    await explore((...given) => forgetsToPrune(...given).then(given[1].prune), { replay });
  });

  it('takes what once and createOnly keep, and a TerminalError, for no difference', async () => {
    const body: Body = async ({ spec }, { own }) => {
      if (spec.size === 0) throw new TerminalError('too small');
      await own(Secret.make({ metadata: { name: 'a' }, stringData: { password: String(Math.random()) } }), {
        once: true,
      });
      await own(page('a', { first: String(spec.size), now: String(spec.size) }), {
        createOnly: ['data.first'],
      });
    };
    await explore(body, { replay: [{}, { size: 3 }, { size: 0 }, { wood: 'ash' }, { size: 2 }] });
  });

  it('takes the rollout labels and the template counter of a DaemonSet for no difference', async () => {
    const body: Body = ({ spec }, { own }) => {
      const labels = { app: 'agent' };
      const containers = [{ name: 'agent', image: `agent:${spec.size}` }];
      const template = { metadata: { labels }, spec: { containers } };
      return own(
        DaemonSet.make({ metadata: { name: 'a' }, spec: { selector: { matchLabels: labels }, template } }),
      );
    };
    await explore(body, { replay: [{}, { size: 2 }] }, { owns: [DaemonSet], rollout: { maxUnavailable: 1 } });
  });

  it('reports what it tried, what was refused, and what the budget left', async () => {
    const body: Body = (_, { own }) => own(page('a'));
    const { untried, sequences } = await explore(body, { budget: 1 });
    assert.equal(sequences, 1);
    assert.deepEqual(
      untried.sort(),
      [
        ...[0, 1, 2, 3].map((size) => `spec.size = ${size}`),
        'spec.label = "new"',
        'spec.wood = "ash"',
        'spec.wood = "oak"',
      ].sort(),
    );
  });

  const faults: [string, Body, Partial<ExploreOptions<Shelf>>, RegExp][] = [
    [
      'an error that is not terminal',
      ({ spec }) => Promise.resolve(spec.size === 1 || assert.fail('odd size')),
      { replay: [{}, { size: 2 }] },
      /It keeps throwing.*\n {2}Caused by: odd size\n +at .*explore\.ts:\d+/,
    ],
    [
      'a loop',
      async (_, { setStatus }) => setStatus({ id: String(Math.random()) }),
      { replay: [{}] },
      /does not come to rest/,
    ],
    [
      'a hand edit that stays',
      async (shelf, { own, client }) => (await client.find(ConfigMap, shelf.metadata)) ?? own(page('a')),
      { replay: [{}] },
      /hand edit of ConfigMap <namespace>\/a \(data.a\) is not repaired/,
    ],
    [
      'a deletion that stays',
      async ({ status }, { own, setStatus }) =>
        status?.id ?? setStatus({ id: (await own(page('a', {}))).kind }),
      { replay: [{}] },
      /deletion of ConfigMap <namespace>\/a is not repaired/,
    ],
    [
      'an object without an owner',
      ({ metadata: { namespace } }, { client }) =>
        client.apply({ ...page('a'), metadata: { namespace, name: 'a' } }),
      { replay: [{}] },
      /leaves something behind:\n {2}ConfigMap <namespace>\/a is still there/,
    ],
    [
      'a broken invariant',
      () => Promise.resolve(),
      { invariant: ({ spec }) => spec.label === undefined, replay: [{ label: 'new' }] },
      /invariant does not hold/,
    ],
  ];
  for (const [fault, body, options, message] of faults)
    it(`finds ${fault}`, () => assert.rejects(explore(body, options), message));

  it('compares a dependent whose create was the last write before a crash', async () => {
    await explore((_, { own }) => own(page('a')), { replay: [{}], crashes: true });
  });

  it('finds a leak outside the cluster that takes a crash', async () => {
    const ids = new Set<string>();
    const body: Body = async ({ status }, { setStatus }) => {
      const id = status?.id ?? crypto.randomUUID();
      ids.add(id);
      setStatus({ id });
    };
    const options = { setUp: () => ids.clear(), externalState: () => ids.size, replay: [{}] };
    const finalize = ({ status }: Shelf) => void ids.delete(status?.id ?? '');
    await explore(body, options, { finalize });
    await assert.rejects(
      explore(body, { ...options, crashes: true }, { finalize }),
      /external state: it is 1, and should be 0[^]*fault before at write 2/,
    );
  });

  it('refuses a sample that the server or no component takes, and a fixed field that does not exist', async () => {
    const body = () => Promise.resolve();
    await assert.rejects(
      explore(body, { sample: Shelf.make({ metadata: {}, spec: { size: 9 } }) as Shelf }),
      /spec.size: Invalid value/,
    );
    await assert.rejects(explore(body, { sample: page('a') as never }), /no component reconciles/);
    await assert.rejects(explore(body, { fixed: ['spec.sise'] }), /spec.sise, which is no field/);
    await assert.rejects(explore(body, { withoutEffect: ['spec.sise'] }), /spec.sise, which is no field/);
  });
}

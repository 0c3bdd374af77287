import assert from 'node:assert/strict';
import fc from 'fast-check';
import { formatFields, formatLabels, matchesLabels, parseFields, parseLabels } from '../src/index.js';
import { ConfigMap, CoreEvent, Namespace } from '../src/kinds/index.js';
import { labelSets, selectorTexts, tokenSoup } from './support/labels.js';
import { send } from './support/server.js';

const namespace = '/api/v1/namespaces/selectors';

/** The names that the server selects, or undefined if it refuses the selector. */
async function select(plural: string, query: Record<string, string>): Promise<string[] | undefined> {
  const search = new URLSearchParams(query).toString();
  const { code, body } = await send<{ items: ConfigMap[] }>('GET', `${namespace}/${plural}?${search}`);
  assert.ok(code === 200 || code === 400, body.message);
  return code === 200 ? body.items.map(({ metadata }) => metadata.name).sort() : undefined;
}

function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    assert.match(String(error), /^TypeError: .*(label|field)/);
    return undefined;
  }
}

describe('selectors on a real server', () => {
  const maps = labelSets.map((labels, n) => ConfigMap.make({ metadata: { name: `map-${n}`, labels } }));
  const reasons = ['', 'a', 'a,b', 'a=b', '=a', 'a\\', '\\,', 'a,reason!=b', ' a', '!'];
  const events = reasons.map((reason, n) =>
    CoreEvent.make({ metadata: { name: `event-${n}` }, involvedObject: { namespace: 'selectors' }, reason }),
  );

  before(async () => {
    await send('POST', '/api/v1/namespaces', Namespace.make({ metadata: { name: 'selectors' } }));
    const answers = await Promise.all([
      ...maps.map((map) => send('POST', `${namespace}/configmaps`, map)),
      ...events.map((event) => send('POST', `${namespace}/events`, event)),
    ]);
    for (const { code, body } of answers) assert.equal(code, 201, body.message);
  });

  async function assertSameLabels(text: string): Promise<void> {
    const requirements = attempt(() => parseLabels(text));
    const ours =
      requirements &&
      maps
        .filter(({ metadata }) => matchesLabels(requirements, metadata.labels))
        .map(({ metadata }) => metadata.name)
        .sort();
    assert.deepEqual(ours, await select('configmaps', { labelSelector: text }));
    if (!requirements) return;
    assert.deepEqual(ours, await select('configmaps', { labelSelector: formatLabels(requirements) }));
  }

  it('selects by label as the server does', async () => {
    await fc.assert(fc.asyncProperty(selectorTexts, assertSameLabels), { seed: 1, numRuns: 150 });
  });

  it('refuses the label selectors that the server refuses', async () => {
    await fc.assert(fc.asyncProperty(tokenSoup, assertSameLabels), { seed: 2, numRuns: 300 });
  });

  it('escapes field values, so that each selects only its own object', async () => {
    for (const [n, reason] of reasons.entries()) {
      const fieldSelector = formatFields(parseFields({ reason }));
      assert.deepEqual(await select('events', { fieldSelector }), [`event-${n}`]);
    }
  });

  it('reads field selectors as the server does', async () => {
    const tail = fc.array(fc.constantFrom('a', 'b', '=', '\\', '\\,', '\\=', '!', ' ', ',,reason!='), {
      maxLength: 3,
    });
    const property = fc.asyncProperty(fc.constantFrom('=', '==', '!='), tail, async (operator, tokens) => {
      const text = `reason${operator}${tokens.join('')}`;
      const requirements = attempt(() => parseFields(text));
      const ours =
        requirements &&
        events
          .filter(({ reason }) =>
            requirements.every((term) => (reason === term.value) === (term.operator === '=')),
          )
          .map(({ metadata }) => metadata.name);
      assert.deepEqual(ours, await select('events', { fieldSelector: text }));
    });
    await fc.assert(property, { seed: 3, numRuns: 150 });
  });
});

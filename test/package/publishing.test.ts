import assert from 'node:assert/strict';
import { join } from 'node:path';
import { checkout, runIn } from './support/shell.js';
import { tarball } from './support/sources.js';

const tool = (name: string, ...args: string[]) =>
  runIn(checkout, join(checkout, 'node_modules', '.bin', name), ...args);

describe('the packed manifest and types', () => {
  it('pass publint', async () => {
    assert.match(await tool('publint', 'run', await tarball(), '--strict'), /All good/);
  });

  it('resolve from ES modules and bundlers, in each entry', async () => {
    const output = await tool(
      'attw',
      await tarball(),
      '--profile=esm-only',
      '--format=ascii',
      '--no-definitely-typed',
    );
    // Without any types, attw has nothing to say and succeeds.
    for (const entry of ['keelson', 'keelson/kinds', 'keelson/testing'])
      assert.ok(output.includes(`"${entry}"`), output);
  });
});

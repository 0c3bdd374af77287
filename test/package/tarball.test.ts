import assert from 'node:assert/strict';
import { checkout, runIn } from './support/shell.js';
import { tarball } from './support/sources.js';

describe('the tarball', () => {
  let files: string[];
  const matching = (pattern: RegExp) => files.filter((file) => pattern.test(file));

  before(async () => {
    files = (await runIn(checkout, 'tar', '-tzf', await tarball())).trim().split('\n');
    assert.ok(files.includes('package/node_modules/@keelson/client/dist/index.js'));
  });

  it('holds no output of a deleted source', () => {
    assert.deepEqual(matching(/\/stale\.js$/), []);
  });

  it('bundles no third-party library', () => {
    assert.deepEqual(matching(/node_modules\/(?!@keelson\/)/), []);
  });

  it('holds no sources, tests or build logs', () => {
    assert.deepEqual(matching(/^package\/(node_modules\/@keelson\/[^/]+\/)?(src|test|\.turbo)\//), []);
  });
});

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProject } from './support/project.js';
import { checkout, runIn } from './support/shell.js';
import { gitUrl, tarball } from './support/sources.js';

const readme = readFileSync(join(checkout, 'README.md'), 'utf8');
const [operator, trial, onCluster] = Array.from(
  readme.matchAll(/^```ts\n(.*?)^```$/gms),
  (match) => match[1]!,
);
const example = `${operator!}${trial!}`;

for (const [name, source] of Object.entries({ 'a tarball': tarball, 'a git URL': gitUrl })) {
  describe(`the README's example, with Keelson from ${name}`, () => {
    let project: string;
    const tool = (command: string, ...args: string[]) =>
      runIn(project, join(project, 'node_modules', '.bin', command), ...args);

    before(async () => {
      assert.ok(onCluster, 'The README has fewer than three ts blocks.');
      project = await createProject(await source());
      writeFileSync(join(project, 'operator.ts'), example);
      writeFileSync(join(project, 'on-cluster.ts'), example + onCluster);
    });

    it('type-checks, and the types are not `any`', async () => {
      const misuse = "// @ts-expect-error\nGreeting.make({ metadata: { name: 'a' }, spec: { to: 1 } });";
      writeFileSync(join(project, 'misuse.ts'), example + misuse);
      assert.equal(await tool('tsc', '--noEmit'), '');
    });

    it('runs on a real control plane, and exits', async () => {
      assert.equal(await tool('tsx', 'operator.ts'), 'Hello, world!\n');
    });
  });
}

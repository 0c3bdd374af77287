import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createApi, keelson } from './support/keelson.js';
import { assertRefused, edit, newProject, read, write } from './support/project.js';

describe('keelson create api', () => {
  for (const [line, message] of [
    [createApi('website'), /--kind is "website". Give a CamelCase/],
    [createApi('Website', '../up'), /--group is "..\/up"/],
    [`${createApi('Website')} --version 1.0`, /--version is "1.0"/],
    [`${createApi('Website')} --plural 9sites`, /--plural is "9sites"/],
    [createApi('Website', 'web.k8s.io'), /belongs to Kubernetes/],
    [createApi('Pods', 'core'), /core group has no kind Pods/],
    [`${createApi('Deployment', 'apps')} --version v2`, /in apps\/v1 alone/],
    [`${createApi('Pod', 'core')} --cluster-scoped`, /Pod is built in/],
    [createApi('TokenReview', 'authentication'), /cannot watch TokenReview/],
  ] as const) {
    it(`refuses ${line.slice('create api '.length)}`, async () =>
      assertRefused(await newProject(), line, message));
  }

  it('refuses when one of its files exists', async () => {
    const project = await newProject();
    write(project, { 'test/controllers/website.test.ts': 'mine' });
    await assertRefused(project, createApi('Website'), /website.test.ts exists already/);
  });

  it('refuses a name that the operator imports already', async () => {
    const project = await newProject();
    await keelson(project, createApi('Website'));
    await assertRefused(project, createApi('WebsiteReconciler'), /imports a WebsiteReconciler already/);
  });

  for (const marker of ['imports', 'resources', 'components']) {
    it(`refuses when the ${marker} marker is lost`, async () => {
      const project = await newProject();
      edit(project, 'src/operator.ts', `// keelson:${marker}`, '');
      await assertRefused(project, createApi('Website'), new RegExp(`lost its "// keelson:${marker}"`));
    });
  }

  for (const [name, end] of Object.entries({ LF: '\n', CRLF: '\r\n' })) {
    it(`keeps every byte of a user's edits, with ${name}, a BOM and Latin-1`, async () => {
      const project = await newProject();
      await keelson(project, createApi('Website'));
      const bytesOf = (lines: string[]) => Buffer.from(`\xEF\xBB\xBF${lines.join(end)}`, 'latin1');
      const lines = [
        "+import { Queue } from './api/queue.js';",
        "+import { QueueReconciler } from './controllers/queue.js';",
        '// keelson:imports',
        'export const resources = [ Website, // caf\xE9 $&  ',
        '+\tQueue,',
        '\t// keelson:resources',
        ']',
        '+    manager.add(new QueueReconciler());',
        '    // keelson:components',
      ];
      write(project, {
        'src/operator.ts': bytesOf(lines.filter((line) => !line.startsWith('+'))),
        'src/api/website.ts': 'edited',
      });
      await keelson(project, createApi('Queue'));
      const expected = bytesOf(lines.map((line) => line.replace(/^\+/, '')));
      assert.deepEqual(readFileSync(join(project, 'src/operator.ts')), expected);
      assert.equal(read(project, 'src/api/website.ts'), 'edited');
    });
  }
});

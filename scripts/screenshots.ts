// `npm run screenshots`: draws the pictures of docs/inspector.md from the website example.
import { join } from 'node:path';
import { Service } from 'keelson/kinds';
import { TestEnvironment } from 'keelson/testing';
import { Website } from '../examples/website/src/api.js';
import { WebsiteReconciler } from '../examples/website/src/reconciler.js';
import { findChromium, launch } from '../test/support/browser.js';
import { root } from './support/run.js';

const chromium = findChromium();
if (!chromium) throw new Error('Chromium is not on the PATH. Install it, or set CHROMIUM to its path.');
const env = await TestEnvironment.start({ backend: 'local', crds: [Website] });
try {
  const { client } = env;
  const create = (name: string): Promise<Website> =>
    client.create(Website.make({ metadata: { name }, spec: { html: `<h1>${name}</h1>` } }));
  const { urls } = await env.run(new WebsiteReconciler(), { inspectorBindAddress: ':0' });
  const shop = await create('shop');
  await create('docs');
  await env.settled();
  await client.delete(await client.get(Service, shop.metadata));
  await env.settled();
  // Someone else's Service is in the way of this one.
  await client.create(Service.make({ metadata: { name: 'blog' }, spec: { ports: [{ port: 80 }] } }));
  await create('blog');

  const browser = await launch(chromium);
  const page = await browser.newPage({ viewport: { width: 1100, height: 400 } });
  const shoot = (name: string, fullPage: boolean): Promise<unknown> =>
    page.screenshot({ path: join(root, 'docs/images', `${name}.png`), fullPage });
  await page.goto(urls.inspector ?? '');
  await page.getByText(/^in \d+\ss$/).waitFor();
  await shoot('inspector-overview', true);
  await page.getByRole('link', { name: 'default/shop' }).click();
  await page.getByRole('article').first().waitFor();
  await page.setViewportSize({ width: 1100, height: 760 });
  await shoot('inspector-object', false);
  await browser.close();
} finally {
  await env.stop();
}

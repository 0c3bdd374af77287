import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Browser, Page } from 'playwright-core';

/** `CHROMIUM` if it is set, so that a wrong path fails and is not skipped. */
export function findChromium(): string | undefined {
  const { CHROMIUM, PATH = '' } = process.env;
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const candidates = PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  return CHROMIUM || candidates.find((path) => existsSync(path));
}

export async function launch(executablePath: string): Promise<Browser> {
  const { chromium } = await import('playwright-core');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Firefox as its makers and Debian build it, driven over WebDriver BiDi. playwright-core 1.65 sends a command that Firefox 153 lacks. */
async function launchFirefox(executablePath: string): Promise<Browser> {
  const { firefox } = await import('playwright-core');
  return firefox.launch({ executablePath, channel: 'moz-firefox' });
}

/** Declares the suite for Chromium, and for Firefox too if `FIREFOX` is its path. `getPage` is a new page in each test. */
export function describeInBrowsers(title: string, declare: (getPage: () => Page) => void): void {
  const browsers = [
    { name: 'Chromium', path: findChromium(), start: launch },
    ...(process.env.FIREFOX ? [{ name: 'Firefox', path: process.env.FIREFOX, start: launchFirefox }] : []),
  ];
  for (const { name, path, start } of browsers) {
    const skipped = path ? '' : ' (skipped: install Chromium, or set CHROMIUM to its path)';
    (path ? describe : describe.skip)(`${title} in ${name}${skipped}`, () => {
      let browser: Browser | undefined;
      let page: Page;
      before(async () => (browser = await start(path!)));
      after(() => browser?.close());
      beforeEach(async () => (page = await browser!.newPage()));
      afterEach(() => page.close());
      declare(() => page);
    });
  }
}

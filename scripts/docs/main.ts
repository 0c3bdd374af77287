// Checks the manual against the last build: its code samples (samples.ts says how to write one), its links, and the
// messages that it quotes.
import ts from 'typescript';
import { checkFences } from './fences.js';
import { checkLinks } from './links.js';
import { readPage, type Page } from './markdown.js';
import { checkMessages } from './messages.js';
import { checkTypes } from './types.js';

const pagesAt = (...patterns: string[]): Page[] =>
  ts.sys.readDirectory('.', ['.md'], [], patterns).map((file) => readPage(file));

const manual = pagesAt('README.md', 'docs');
const all = pagesAt('*.md', 'docs', 'designs', 'examples');

/** A recipe continues the tutorial's project, so its files can import the tutorial's. */
const withTutorial = (page: Page): Page =>
  page.file.includes('recipes/')
    ? { ...page, blocks: [...readPage('docs/tutorial.md').blocks, ...page.blocks] }
    : page;

const problems = [
  ...manual.flatMap(checkFences),
  ...checkTypes(manual.map(withTutorial)),
  ...all.flatMap(checkLinks),
  ...pagesAt('docs/errors.md').flatMap(checkMessages),
];
for (const { file, line, message } of problems) console.error(`${file}:${line}: ${message}`);

const samples = manual.flatMap(({ blocks }) => blocks).filter(({ language }) => language === 'ts');
console.log(`Checked ${samples.length} samples and ${all.length} pages. Problems: ${problems.length}.`);
if (problems.length > 0) process.exitCode = 1;

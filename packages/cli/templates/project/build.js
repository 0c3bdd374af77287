// Bundles the operator into dist/, which then runs without node_modules.
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

rmSync('dist/chunks', { recursive: true, force: true });

// rxjs gives Node.js its CommonJS build, which a bundler cannot trim. This picks its ES modules, so unused operators stay out.
const rxjsModules = {
  name: 'rxjs-modules',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^rxjs(\/|$)/ }, ({ path, importer }) => ({
      path: createRequire(importer).resolve(path).replace(/dist[\\/]cjs/, 'dist/esm'),
      sideEffects: false,
    })),
};

const { metafile } = await build({
  entryPoints: ['src/main.ts'],
  outdir: 'dist',
  outExtension: { '.js': '.mjs' },
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // What is imported on demand gets a file of its own, and costs nothing at start-up.
  splitting: true,
  chunkNames: 'chunks/[name]-[hash]',
  // V8 keeps the source in memory. Names stay, and `node --enable-source-maps` gives the original lines.
  minifyWhitespace: true,
  lineLimit: 200,
  sourcemap: true,
  // Node keeps each map in memory, and a stack trace needs only the positions.
  sourcesContent: false,
  // Some dependencies are CommonJS, and require Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  plugins: [rxjsModules],
  logLevel: 'warning',
  metafile: true,
});

// Node.js decodes a source map at the start, which for the libraries takes 30 MiB. So only files with your own code keep theirs.
const isYours = (input) => !/^\.\.|node_modules/.test(input);
for (const [file, { inputs }] of Object.entries(metafile.outputs))
  if (file.endsWith('.mjs') && !Object.keys(inputs).some(isYours)) rmSync(`${file}.map`);

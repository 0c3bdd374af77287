import { buildAll } from './support/build-all.js';

if (!(await buildAll())) process.exitCode = 1;

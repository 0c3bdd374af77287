// `npm run bench:start-up`: how much longer the default test environment takes to start than its two servers.
import { buildAll } from '../support/build-all.js';

// Only after the build is there a `keelson` to import.
if (!((await buildAll()) && (await (await import('./measure.js')).measureStartUp()))) process.exitCode = 1;

// `npm start`: builds, then shows the website example on a local control plane.
import { buildAll } from '../support/build-all.js';

if (await buildAll()) {
  // Only now is there a `keelson` to import.
  const { runDemo } = await import('./demo.js');
  await runDemo();
} else {
  process.exitCode = 1;
}

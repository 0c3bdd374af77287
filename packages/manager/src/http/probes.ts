import { toError } from '@keelson/client';
import type { Route } from './text-server.js';

/** Passes by returning, and fails by throwing. */
export type Check = () => Promise<void> | void;

/** Anyone can read a probe, so a reason is shown only where Keelson wrote it. */
export function addCheck(
  checks: Map<string, Check>,
  name: string,
  check: Check,
  { showsReason = false } = {},
): void {
  if (!/^[\w.-]+$/.test(name))
    throw new TypeError(`A check is named ${JSON.stringify(name)}. Use letters, digits, "-", "_" and ".".`);
  if (checks.has(name)) throw new Error(`There is a check named "${name}" already. Choose another name.`);
  checks.set(
    name,
    showsReason
      ? check
      : async () => {
          try {
            await check();
          } catch (cause) {
            throw new Error('reason withheld', { cause });
          }
        },
  );
}

/** Serves named checks at one path, in the form that the API server's own probes have. */
export function probeRoute(path: string, checks: ReadonlyMap<string, Check>): Route {
  return async ({ pathname }) => {
    if (pathname !== path) return undefined;
    const lines = await Promise.all([...checks].map(([name, check]) => report(name, check)));
    const passed = lines.every((line) => line.startsWith('[+]'));
    return passed
      ? { code: 200, body: 'ok' }
      : { code: 500, body: `${lines.join('\n')}\n${path.slice(1)} check failed\n` };
  };
}

async function report(name: string, check: Check): Promise<string> {
  try {
    await check();
    return `[+]${name} ok`;
  } catch (error) {
    return `[-]${name} failed: ${toError(error).message}`;
  }
}

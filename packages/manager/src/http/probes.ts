import type { Checks } from './checks.js';
import type { Route, TextAnswer } from './text-server.js';

/** Serves all of a probe's checks at `/<probe>`, and each alone at `/<probe>/<name>`. */
export function probeRoute(probes: Record<string, Checks>): Route {
  return async ({ pathname, searchParams }) => {
    const [, probe = '', name] = /^\/(\w+)(?:\/([^/]+))?\/?$/.exec(pathname) ?? [];
    const checks = Object.hasOwn(probes, probe) ? probes[probe] : undefined;
    if (!checks) return undefined;
    if (name === undefined) return answerAll(probe, checks, searchParams);
    return checks.names.includes(name) ? answerOne(checks, name) : undefined;
  };
}

async function answerOne(checks: Checks, name: string): Promise<TextAnswer> {
  const failure = await checks.failureOf(name);
  return failure === undefined
    ? { code: 200, body: 'ok' }
    : { code: 500, body: `internal server error: ${failure}\n` };
}

async function answerAll(probe: string, checks: Checks, query: URLSearchParams): Promise<TextAnswer> {
  const { names } = checks;
  const excluded = new Set(
    query.getAll('exclude').flatMap((list) => list.split(',').map((name) => name.trim())),
  );
  const lines = await Promise.all(
    names.map(async (name) => {
      if (excluded.has(name)) return `[+]${name} excluded: ok`;
      const failure = await checks.failureOf(name);
      return failure === undefined ? `[+]${name} ok` : `[-]${name} failed: ${failure}`;
    }),
  );
  const passed = lines.every((line) => line.startsWith('[+]'));
  if (passed && !query.has('verbose')) return { code: 200, body: 'ok' };

  const unknown = [...excluded].filter((name) => !names.includes(name)).map((name) => JSON.stringify(name));
  if (unknown.length > 0) lines.push(`warn: no check to exclude is named ${unknown.join(', ')}`);
  lines.push(`${probe} check ${passed ? 'passed' : 'failed'}`);
  return { code: passed ? 200 : 500, body: `${lines.join('\n')}\n` };
}

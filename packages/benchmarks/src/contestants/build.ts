import { execFile, spawnSync } from 'node:child_process';
import { cp, readFile, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { packageDirectory, root } from '../paths.js';
import { isGo, isKeelson, toCurrent, type Contestant, type ContestantName } from './contestant.js';
import { createProject } from './project.js';

type Command = Pick<Contestant, 'program' | 'args'>;

const run = promisify(execFile);
const goModule = join(packageDirectory, 'controller-runtime');

export const hasGo = (): boolean => spawnSync('go', ['version']).status === 0;

/** Builds into `directory`. With `profile`, Keelson's bundle is copied there, to read a profile against. */
export async function buildContestants(
  names: readonly ContestantName[],
  directory: string,
  { profile, baseline: checkout }: { profile: string | undefined; baseline: string | undefined },
): Promise<Contestant[]> {
  const prepare = async (name: string, from?: string): Promise<string> => {
    const made = await createProject(join(directory, name), from);
    await cp(join(packageDirectory, 'src/operators'), join(made, 'src'), { recursive: true });
    return made;
  };
  const project = await prepare('operators');
  const baseline =
    checkout !== undefined && (await buildKeelson(await prepare('baseline', checkout), undefined));
  const keelson = names.some(isKeelson) && (await buildKeelson(project, profile));
  const go = names.some(isGo) && (await buildGo());
  const clientNode = names.includes('client-node') && (await compile(project, 'client-node'));
  const bareNode = names.includes('bare-node') && (await compile(project, 'bare-node'));
  const all: (Contestant | false)[] = [
    keelson && { name: 'keelson', ...keelson, settings: {} },
    keelson && { name: 'keelson-client', ...keelson, settings: { client: true } },
    baseline && { name: 'baseline', ...baseline, settings: {} },
    baseline && { name: 'baseline-client', ...baseline, settings: { client: true } },
    go && { name: 'go-priority', ...go, settings: { priorityQueue: true } },
    go && { name: 'go-fifo', ...go, settings: { priorityQueue: false } },
    go && { name: 'go-apply', ...go, settings: { priorityQueue: false, apply: true } },
    clientNode && { name: 'client-node', ...clientNode, settings: {} },
    bareNode && { name: 'bare-node', ...bareNode, settings: {} },
  ];
  return all.filter((one) => one !== false).filter(({ name }) => names.includes(toCurrent(name)));
}

async function buildKeelson(project: string, profile: string | undefined): Promise<Command> {
  await rename(join(project, 'src/keelson.ts'), join(project, 'src/main.ts'));
  await run(process.execPath, ['build.js'], { cwd: project });
  if (profile) await cp(join(project, 'dist'), join(profile, 'bundle'), { recursive: true });

  const entryPoint = /^ENTRYPOINT (\[.*\])$/m.exec(await readFile(join(project, 'Dockerfile'), 'utf8'))?.[1];
  if (!entryPoint)
    throw new Error("The scaffold's Dockerfile has no ENTRYPOINT list to take Node's flags from.");
  const nodeFlags = (JSON.parse(entryPoint) as string[]).filter((word) => word.startsWith('--'));
  // Plain HTTP, as the controller-runtime contestant serves.
  const flags = [
    '--metrics-bind-address=127.0.0.1:0',
    '--metrics-secure=false',
    '--health-probe-bind-address=0',
  ];
  return { program: process.execPath, args: [...nodeFlags, join(project, 'dist/main.mjs'), ...flags] };
}

/** Only compiles: a library is loaded from node_modules, as its users load it. */
async function compile(project: string, name: ContestantName): Promise<Command> {
  const outfile = join(project, `${name}.mjs`);
  const entryPoints = [join(project, `src/${name}.ts`)];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
  return { program: process.execPath, args: [outfile] };
}

async function buildGo(): Promise<Command> {
  console.error('Building the Go operator, which takes minutes the first time');
  // A lasting path, so that Go skips the link when nothing changed.
  const program = join(root, 'node_modules/.cache/keelson-bench/controller-runtime');
  await run('go', ['build', '-buildvcs=false', '-o', program, '.'], { cwd: goModule });
  return { program, args: [] };
}

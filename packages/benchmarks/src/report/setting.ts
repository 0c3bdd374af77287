import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { join } from 'node:path';
import type { Bench } from '../bench.js';
import { getText } from '../cluster/requests.js';
import { isGo, type Contestant } from '../contestants/contestant.js';
import { root } from '../paths.js';

/** The versions and hardware that a figure has to be quoted with. */
export async function describeSetting(
  { options, plane, pod }: Bench,
  contestants: Contestant[],
): Promise<Record<string, string>> {
  const go = contestants.find(({ name }) => isGo(name));
  return {
    Command: options.command,
    Hardware: `${availableParallelism()} cores of ${cpus()[0]?.model ?? 'unknown'}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
    'Load at the start': loadavg()[0]?.toFixed(2) ?? 'unknown',
    Kubernetes: (JSON.parse(await getText(plane, '/version')) as { gitVersion: string }).gitVersion,
    'Node.js': process.version,
    'client-node': installedVersion('@kubernetes/client-node'),
    TypeScript: installedVersion('typescript'),
    'controller-runtime': go ? goVersions(go.program) : 'not run',
    Credentials: pod.description,
  };
}

function installedVersion(name: string): string {
  const manifest = readFileSync(join(root, 'node_modules', name, 'package.json'), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}

function goVersions(program: string): string {
  const info = execFileSync('go', ['version', '-m', program], { encoding: 'utf8' });
  const patterns = [/sigs\.k8s\.io\/controller-runtime\s+(\S+)/, /: (go\S+)/];
  return patterns.map((pattern) => pattern.exec(info)?.[1]).join(', ');
}

import { execFile } from 'node:child_process';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createProject } from '../contestants/project.js';
import { root } from '../paths.js';
import { mainSource, resourceSource } from './tsc-sources.js';
import type { Workload } from './workload.js';

export const tsc: Workload = {
  title: (sizes) => `tsc on ${sizes.resources} resources and their reconcilers`,
  runs: () => 3,
  without: ['keelson-client', 'go-priority', 'go-fifo', 'go-apply', 'client-node', 'bare-node'],

  async measure(bench) {
    const project = await createProject(await mkdtemp(join(bench.plane.directory, 'tsc-')));
    const kinds = Array.from(
      { length: bench.options.sizes.resources },
      (_, position) => `Service${position}`,
    );
    for (const kind of kinds) await writeFile(join(project, `src/${kind}.ts`), resourceSource(kind));
    await writeFile(join(project, 'src/main.ts'), mainSource(kinds));

    const args = [join(root, 'node_modules/typescript/bin/tsc'), '--extendedDiagnostics'];
    const startedAt = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: project }).catch(
      (cause: unknown) => {
        throw new Error(`The generated project does not compile:\n${(cause as { stdout: string }).stdout}`, {
          cause,
        });
      },
    );
    const wall = (performance.now() - startedAt) / 1000;
    const read = (label: string): number =>
      Number(new RegExp(`^${label}: +([\\d.]+)`, 'm').exec(stdout)?.[1]);
    return {
      'wall s': wall,
      'check s': read('Check time'),
      'memory MiB': read('Memory used') / 1024,
      files: read('Files'),
      instantiations: read('Instantiations'),
    };
  },
};

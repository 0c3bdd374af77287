import type { Command } from 'commander';
import type { ImportOptions } from './import-crds.js';

export function addImportCommand(program: Command): void {
  program
    .command('import')
    .description("write typed kinds for other people's CRDs")
    .argument('<sources...>', 'YAML or JSON files, or folders of them; with --from-cluster, names of CRDs')
    .option('-o, --output <dir>', 'the folder to write to', 'src/api/imported')
    .option('--force', 'replace files that this command did not write')
    .option('--from-cluster', 'read the CRDs from a cluster')
    .option('--kubeconfig <path>', 'with --from-cluster (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', 'with --from-cluster (default: the current context)')
    .action(async (sources: string[], options: ImportOptions) => {
      // Loaded on use, so that --help and the other commands do not wait for the client.
      const { importCrds } = await import('./import-crds.js');
      for (const path of await importCrds(sources, options)) console.log(`Wrote ${path}`);
    });
}

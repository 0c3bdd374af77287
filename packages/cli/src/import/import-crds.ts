import { readCrds } from '@keelson/manifests';
import { fetchCrds } from './from-cluster.js';
import { renderCrd } from './render.js';
import { writeFiles } from './write.js';

export interface ImportOptions {
  output: string;
  force?: boolean;
  fromCluster?: boolean;
  kubeconfig?: string;
  context?: string;
}

/** Resolves to the paths that it wrote. */
export async function importCrds(sources: readonly string[], options: ImportOptions): Promise<string[]> {
  if (!options.fromCluster && (options.kubeconfig ?? options.context) !== undefined) {
    throw new Error(
      '--kubeconfig and --context are for reading a cluster. Add --from-cluster, or drop them.',
    );
  }
  const crds = options.fromCluster
    ? await fetchCrds(sources, options)
    : await readCrds(sources, (message) => console.warn(`Warning: ${message}`));
  return writeFiles(crds.flatMap(renderCrd), options);
}

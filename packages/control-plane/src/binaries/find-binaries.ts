import { explain } from '../errors.js';
import { binariesFromVariables, hasServers, type Binaries } from './binaries.js';
import { BinaryCache } from './binary-cache.js';
import { condaForge, type SourceOptions } from './conda-forge.js';
import { envtestRelease } from './envtest-release.js';
import { parseRequestedVersion, satisfies, versionOf } from './version.js';

const defaultVersion = '1.34';

export interface FindBinariesOptions {
  /** Such as `1.34` or `1.34.3`. Default: whatever envtest's variables name, else 1.34. */
  version?: string;
  /** Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** Receives a line at a time during an install. Default: prints to standard error. */
  onProgress?: (message: string) => void;
}

/**
 * Looks at envtest's variables, then the cache, then installs from conda-forge or the envtest releases.
 *
 * @example
 * const { kubectl } = await findBinaries({ version: '1.33' });
 */
export async function findBinaries(options: FindBinariesOptions = {}): Promise<Binaries> {
  const { env = process.env, onProgress: report = printLine } = options;
  if (process.platform === 'win32') {
    throw new Error('The local control plane needs Linux or macOS. On Windows, run the tests under WSL.');
  }
  const version = parseRequestedVersion(options.version ?? defaultVersion);
  const named = binariesFromVariables(env);
  if (named.apiServer && options.version !== undefined) await assertVersion(named.apiServer, version);
  if (hasServers(named)) return named;

  const cache = new BinaryCache(env);
  const cached = (await cache.find(version)) ?? (await install(cache, { version, env, report }));
  return { ...cached, ...named };
}

async function install(cache: BinaryCache, options: SourceOptions): Promise<Binaries> {
  const sources = { 'conda-forge': condaForge(options), 'envtest releases': envtestRelease(options) };
  const failures: string[] = [];
  for (const [name, installer] of Object.entries(sources)) {
    try {
      if (installer) return await cache.install(installer);
    } catch (error) {
      failures.push(`- ${name}: ${explain(error).trim()}`);
    }
  }
  throw new Error(
    `Could not install etcd and kube-apiserver for Kubernetes ${options.version}.\n${failures.join('\n')}\n` +
      'Try again, choose another version, or set KUBEBUILDER_ASSETS to a folder that holds both.',
  );
}

async function assertVersion(apiServer: string, requested: string): Promise<void> {
  const actual = await versionOf(apiServer);
  if (satisfies(actual, requested)) return;
  throw new Error(
    `Kubernetes ${requested} was asked for, but ${apiServer} is ${actual}. ` +
      'Unset KUBEBUILDER_ASSETS and TEST_ASSET_KUBE_APISERVER, or leave out the version.',
  );
}

function printLine(message: string): void {
  process.stderr.write(`${message}\n`);
}

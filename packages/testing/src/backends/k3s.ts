import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toError } from '@keelson/timing';
import type { TestCluster } from './backend.js';

export const defaultK3sImage = 'rancher/k3s:v1.34.1-k3s1';

const packageName = '@testcontainers/k3s';

/** The part of `@testcontainers/k3s` in use. Importing its types would break `tsc` where it is absent. */
export interface K3sModule {
  K3sContainer: new (image: string) => { start(): Promise<StartedK3s> };
}

interface StartedK3s {
  getKubeConfig(): string;
  stop(): Promise<unknown>;
}

type Importer = (specifier: string) => Promise<unknown>;

// A bundler follows a literal specifier, and would fail on the absent package or on its native add-ons.
const importAtRunTime: Importer = (specifier) => import(specifier);

/** Starts k3s in a container of its own, which `stop` removes. */
export async function startK3s(image: string, importer = importAtRunTime): Promise<TestCluster> {
  const { K3sContainer } = await load(importer);
  const folder = await mkdtemp(join(tmpdir(), 'keelson-k3s-'));
  const kubeconfig = join(folder, 'kubeconfig');
  let container: StartedK3s | undefined;
  const stop = async (): Promise<void> => {
    await rm(folder, { recursive: true, force: true });
    await container?.stop();
  };
  try {
    container = await new K3sContainer(image).start();
    await writeFile(kubeconfig, container.getKubeConfig(), { mode: 0o600 });
    return { kubeconfig, isShared: false, stop };
  } catch (cause) {
    // The first failure is the one to report.
    await Promise.allSettled([stop()]);
    throw startFailure(image, cause);
  }
}

async function load(importer: Importer): Promise<K3sModule> {
  try {
    return (await importer(packageName)) as K3sModule;
  } catch (cause) {
    const { code, message } = toError(cause) as NodeJS.ErrnoException;
    const isAbsent = code === 'ERR_MODULE_NOT_FOUND' && message.includes(`'${packageName}'`);
    const problem = isAbsent ? 'is not installed' : `failed to load (${message})`;
    throw new Error(
      `The k3s backend needs ${packageName}, which ${problem}. Run "npm install --save-dev ${packageName}@11"; version 12 works too, from Node.js 22 on.`,
      { cause },
    );
  }
}

function startFailure(image: string, cause: unknown): Error {
  const { message } = toError(cause);
  // testcontainers gives this failure no class and no code.
  const text = message.includes('container runtime strategy')
    ? "The k3s backend found no container engine. Start Docker, set DOCKER_HOST to an engine that runs, or use backend: 'local', which needs none."
    : `The k3s backend could not start ${image}: ${message.replace(/\.?\s*$/, '.')} Check that the image exists, and that the engine allows privileged containers, which a rootless one does not.`;
  return new Error(text, { cause });
}

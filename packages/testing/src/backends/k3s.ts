import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { toError } from '@keelson/timing';
import { parse, stringify } from 'yaml';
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

/** The part of `testcontainers` in use. */
interface CoreModule {
  TestContainers: { exposeHostPorts(...ports: number[]): Promise<void> };
}

type Importer = (specifier: string) => Promise<unknown>;

// A bundler follows a literal specifier, and would fail on the absent package or on its native add-ons.
const importAtRunTime: Importer = (specifier) => {
  if (specifier === packageName) return import(specifier);
  // It has to be the copy that the k3s package uses, which pnpm does not let other packages import.
  const home = createRequire(import.meta.url).resolve(packageName);
  return import(pathToFileURL(createRequire(home).resolve(specifier)).href);
};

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
    // A container learns the host's name only if the forwarder runs before it starts. Only webhooks need that, so a
    // failure is reported when they do.
    const forwarder = startForwarder(importer);
    await forwarder.catch(() => undefined);
    container = await new K3sContainer(image).start();
    await writeFile(kubeconfig, withServerName(container.getKubeConfig()), { mode: 0o600 });
    const expose = async (port: number): Promise<void> => (await forwarder).exposeHostPorts(port);
    return { kubeconfig, isShared: false, host: 'host.testcontainers.internal', expose, stop };
  } catch (cause) {
    // The first failure is the one to report.
    await Promise.allSettled([stop()]);
    throw startFailure(image, cause);
  }
}

async function startForwarder(importer: Importer): Promise<CoreModule['TestContainers']> {
  try {
    const { TestContainers } = (await importer('testcontainers')) as CoreModule;
    await TestContainers.exposeHostPorts();
    return TestContainers;
  } catch (cause) {
    throw new Error(
      `The k3s container has no route to webhooks on this machine, as testcontainers' port forwarder did not start: ${toError(cause).message}. Check that its sshd image can be pulled.`,
      { cause },
    );
  }
}

/** The kubeconfig names the Docker host. k3s's certificate lacks a remote one, and always has `localhost`. */
function withServerName(text: string): string {
  const config = parse(text) as { clusters: { cluster: object }[] };
  for (const { cluster } of config.clusters) Object.assign(cluster, { 'tls-server-name': 'localhost' });
  return stringify(config);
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

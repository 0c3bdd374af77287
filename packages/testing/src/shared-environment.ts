import { createLogger } from '@keelson/client';
import type { Manager } from '@keelson/manager';
import { getField } from '@keelson/resource';
import { eventually } from './eventually.js';
import { TestEnvironment, type TestEnvironmentOptions } from './test-environment.js';

/** Hooks under mocha's names. Vitest's and node:test's take the same functions. */
export interface EnvironmentHooks {
  beforeAll: () => Promise<void>;
  beforeEach: () => Promise<void>;
  afterEach: () => Promise<void>;
  afterAll: () => Promise<void>;
}

/** One server for many tests. */
export interface SharedEnvironment {
  /** There once `beforeAll` has run. */
  readonly env: TestEnvironment;
  /** New for each test. */
  readonly namespace: string;
  /** Register all four with the test runner. */
  readonly hooks: EnvironmentHooks;
}

const logLinesKept = 500;
/** Under mocha's default limit for a hook. */
const cleanUpTimeout = 1500;
/** The first start downloads etcd and kube-apiserver. */
const startTimeout = 600_000;

/**
 * Shares one environment between tests. Each gets a namespace and a clean relay. After it, the managers that
 * it started are stopped, and the operator's log is shown if it failed.
 *
 * @example
 * export const shared = shareEnvironment({ crds: [Website] });
 * export const mochaHooks = shared.hooks; // in a file that mocha loads with --require
 */
export function shareEnvironment(options: TestEnvironmentOptions = {}): SharedEnvironment {
  let env: TestEnvironment | undefined;
  let test: { namespace: string; earlierManagers: Set<Manager> } | undefined;
  const lines: string[] = [];
  const log = createLogger('debug', {
    write(line) {
      if (lines.push(line) > logLinesKept) lines.shift();
    },
  });

  const started = (): TestEnvironment => {
    if (!env)
      throw new Error(
        'The shared environment has not started. Register its hooks, and use it inside a test or hook.',
      );
    return env;
  };
  const hooks = {
    async beforeAll(this: { timeout?: (milliseconds: number) => void } | undefined): Promise<void> {
      if (typeof this?.timeout === 'function') this.timeout(startTimeout);
      env = await TestEnvironment.start({ ...options, log: options.log ?? log });
    },
    async beforeEach(): Promise<void> {
      const { access, operators } = started().internals;
      lines.length = 0;
      access.relay?.clear();
      test = { namespace: await started().createNamespace(), earlierManagers: new Set(operators.managers) };
    },
    // This hook declares no parameter: mocha would take one for a callback, and Vitest for a list of fixtures.
    async afterEach(this: unknown): Promise<void> {
      if (!env || !test) return;
      const { access, operators } = env.internals;
      // eslint-disable-next-line prefer-rest-params
      if (hasFailed(this, arguments[0]) && lines.length > 0)
        console.log(`The operator's log:\n${lines.join('')}`);
      const { namespace, earlierManagers } = test;
      test = undefined;
      access.relay?.clearFaults();
      access.cluster.nodes?.onExec(undefined);
      await operators.stop([...operators.managers].filter((manager) => !earlierManagers.has(manager)));
      await access.discard({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
      // Wait for the namespace to empty, or the next test's manager would meet its objects. Objects held by a finalizer may stay.
      await eventually(async () => !(await access.cluster.activity?.())?.length, {
        timeout: cleanUpTimeout,
        interval: 10,
      }).catch(() => undefined);
    },
    afterAll: async (): Promise<void> => env?.stop(),
  };
  return {
    get env(): TestEnvironment {
      return started();
    },
    get namespace(): string {
      if (!test)
        throw new Error(
          'Each test has a namespace of its own, so there is none here. Use it inside a test or beforeEach.',
        );
      return test.namespace;
    },
    hooks,
  };
}

function hasFailed(mocha: unknown, context: unknown): boolean {
  const { passed, task } = (context ?? {}) as { passed?: boolean; task?: { result?: unknown } };
  const { currentTest } = (mocha ?? {}) as { currentTest?: { state?: string } };
  // After a beforeEach that failed, mocha gives the test no state.
  const failedInMocha = currentTest !== undefined && (currentTest.state ?? 'failed') === 'failed';
  return failedInMocha || getField(task?.result, 'state') === 'fail' || passed === false;
}

import { readDefinition, Reconciler } from '@keelson/controller';
import type { Component, ManagerOptions } from '@keelson/manager';
import { isResource, isSameGroupKind } from '@keelson/resource';
import { isWebhook } from '@keelson/webhook';
import type { RunTools } from './run-tools.js';

type CacheOptions = NonNullable<ManagerOptions['cache']>;

/** Sets up what all runs of a check share, for as long as `work` takes. */
export async function prepareRuns<T>(given: RunTools, work: (tools: RunTools) => Promise<T>): Promise<T> {
  const { access, operators, options } = given;
  const { context, log = access.log, webhooks } = options;
  const components = options.components();
  operators.assertAlone(components, 'would cover for the one that is checked');
  // One account for all runs, as each has another namespace.
  const kubeconfig = options.rbac ? await operators.accountFor(components, options) : options.kubeconfig;
  const cache = widenCache(components, options.cache);
  const text = options.kubeconfigText === undefined ? {} : { kubeconfigText: options.kubeconfigText };
  // Webhooks get a manager of their own. If they crashed too, the scenario's writes would be refused or go unchecked.
  const served = components.filter(isWebhook);
  const managers =
    served.length > 0
      ? [await operators.create(served, { kubeconfig, ...text, context, log, webhooks })]
      : [];
  try {
    await managers[0]?.start();
    return await work({ ...given, options: { ...options, rbac: false, kubeconfig, cache } });
  } finally {
    await operators.stop(managers);
  }
}

/** A run caches only its own namespace, but what belongs to a cluster-scoped owner may be in any. */
function widenCache(components: readonly Component[], given: CacheOptions = {}): CacheOptions {
  if (given.namespaces) return given;
  const definitions = components.filter((each) => each instanceof Reconciler).map(readDefinition);
  const scopes = [...(given.scopes ?? [])];
  for (const { cached } of definitions.filter(({ kind }) => isResource(kind) && kind.scope === 'Cluster'))
    for (const kind of cached) {
      // Otherwise the run would reconcile the objects of other namespaces.
      if (definitions.some((each) => isSameGroupKind(each.kind, kind))) continue;
      const position = scopes.findIndex((each) => isSameGroupKind(each.kind, kind));
      const entry = scopes[position] ?? { kind };
      scopes[position < 0 ? scopes.length : position] = { ...entry, namespaces: entry.namespaces ?? 'all' };
    }
  return { ...given, scopes };
}

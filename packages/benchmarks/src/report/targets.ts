import type { Sizes, WorkloadName } from '../options.js';
import type { Column, Results } from './results.js';
import { median } from './statistics.js';

/** Holds when `value` is at most `limit`. `value` is NaN if something that it needs was not run. */
export interface Target {
  name: string;
  value: number;
  limit: number;
  /** For a ratio: the least and the greatest of the pairs. */
  spread?: [number, number];
}

const variants = ['keelson', 'keelson-client'] as const;

/** Counts of requests. They hold at any size on any machine, so the worst run counts. */
export function requestTargets(results: Results): Target[] {
  const worst = (workload: WorkloadName, figure: string, limit: number): Target[] =>
    variants.map((variant) => ({
      name: `${workload}: ${figure}, ${variant}`,
      value: results.worst(workload, figure, variant),
      limit,
    }));
  return [
    ...worst('converge', 'writes per object', 2),
    ...worst('converge', 'reads after the first lists', 0),
    ...worst('resync', 'writes', 0),
    {
      name: 'website: restart: writes',
      value: results.worst('website', 'restart: writes', 'keelson'),
      limit: 0,
    },
  ];
}

export function performanceTargets(results: Results, sizes: Sizes): Target[] {
  const absolute = (workload: WorkloadName, figure: string, limit: number): Target => ({
    name: `${workload}: ${figure}`,
    value: results.median(workload, figure, 'keelson'),
    limit,
  });
  const against = (workload: WorkloadName, figure: string, peer: Column, limit: number): Target => {
    const ratios = results.ratios(workload, figure, peer);
    return {
      name: `${workload}: ${figure}, keelson / ${peer}`,
      value: median(ratios),
      limit,
      spread: [Math.min(...ratios), Math.max(...ratios)],
    };
  };
  // Less the empty process, whose share would flatter the larger run.
  const perObject = (workload: WorkloadName, figure: string, count: number): number =>
    (results.median(workload, figure, 'keelson') - results.median('start', figure, 'keelson')) / count;
  const scaling = (figure: string): Target => ({
    name: `sync-large: ${figure} per object / that of sync`,
    value: perObject('sync-large', figure, sizes.syncLarge) / perObject('sync', figure, sizes.sync),
    limit: 1.2,
  });
  const block = 'longest event loop block ms';
  return [
    absolute('start', 'CPU s', 0.4),
    against('start', 'RSS MiB', 'client-node', 0.65),
    against('converge', 'CPU ms per object', 'go', 1.1),
    {
      name: "converge: peak RSS MiB above bare-node's",
      value:
        results.median('converge', 'peak RSS MiB', 'keelson') -
        results.median('converge', 'peak RSS MiB', 'bare-node'),
      limit: 12,
    },
    against('converge', 'CPU ms per object', 'client-node', 0.2),
    against('converge', 'spec to status p50 ms', 'go', 1),
    against('converge-large', 'CPU ms per object', 'go', 0.9),
    against('website', 'CPU ms per object', 'go', 1.1),
    against('website', "servers' CPU ms per object", 'go', 1),
    ...(['converge', 'website', 'converge-large'] as const).map((workload) =>
      against(workload, 'wall s', 'go', 1),
    ),
    against('website', 'restart: CPU s', 'go', 1.3),
    against('website', 'restart: s to rest', 'go', 1.2),
    absolute('partition', 'share of the cache heap', 0.45),
    against('backlog', 'spec to status ms', 'go', 1.3),
    against('sync', 'wall s', 'go', 1),
    against('sync', 'heap MiB', 'go', 1),
    against('sync', 'peak RSS MiB', 'go', 1.25),
    absolute('backlog', 'spec to status ms', 100),
    against('sync-large', 'peak RSS MiB', 'go', 1),
    scaling('CPU s'),
    scaling('heap MiB'),
    { name: `sync-large: ${block}`, value: results.worst('sync-large', block, 'keelson'), limit: 250 },
    ...variants.flatMap((variant) => churnTargets(results, variant)),
  ];
}

/** A pool may be a socket or a timer fuller at one sample than at another, without any leak. */
function churnTargets(results: Results, variant: Column): Target[] {
  return Object.entries({ 'heap MiB': 0.5, sockets: 2, timers: 2 }).map(([figure, limit]) => ({
    name: `churn: growth of ${figure}, ${variant}`,
    value:
      results.median('churn', `${figure}, last third`, variant) -
      results.median('churn', `${figure}, middle third`, variant),
    limit,
  }));
}

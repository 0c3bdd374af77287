import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { contestantNames, type ContestantName } from './contestants/contestant.js';

const usualWorkloads = ['start', 'converge', 'website', 'resync', 'sync', 'backlog', 'tsc'] as const;
/** sync-large is judged against the first two. */
const largeWorkloads = ['start', 'sync', 'converge-large', 'partition', 'churn', 'sync-large'] as const;
const shortForm = {
  workloads: ['converge', 'website', 'backlog'],
  contestants: ['keelson', 'go-priority', 'go-fifo', 'bare-node'],
  runs: 2,
} as const;
export const workloadNames = [
  ...usualWorkloads,
  'converge-large',
  'partition',
  'churn',
  'sync-large',
] as const;
export type WorkloadName = (typeof workloadNames)[number];

const fullSizes = {
  converge: 2000,
  convergeLarge: 10_000,
  website: 1000,
  partition: 30_000,
  edits: 50,
  resync: 100,
  sync: 10_000,
  syncLarge: 100_000,
  backlogReconcileMs: 2,
  churnSeconds: 600,
  resources: 20,
};
export type Sizes = typeof fullSizes;

const tinySizes: Sizes = {
  converge: 20,
  convergeLarge: 30,
  website: 10,
  partition: 320,
  edits: 3,
  resync: 5,
  sync: 160,
  syncLarge: 320,
  backlogReconcileMs: 100,
  churnSeconds: 3,
  resources: 2,
};

export interface Options {
  command: string;
  workloads: readonly WorkloadName[];
  contestants: readonly ContestantName[];
  /** When absent, each workload has its own number. */
  runs: number | undefined;
  sizes: Sizes;
  tiny: boolean;
  build: boolean;
  json: string | undefined;
  profile: string | undefined;
  baseline: string | undefined;
}

interface Flags {
  only?: WorkloadName[];
  contestants?: ContestantName[];
  runs?: number;
  objects?: number;
  churnSeconds?: number;
  large?: true;
  tiny?: true;
  short?: true;
  build: boolean;
  json?: string;
  profile?: string;
  baseline?: string;
}

export function parseOptions(args: string[]): Options {
  const flags = new Command('npm run bench --')
    .option('--only <workloads>', `some of ${workloadNames.join(', ')}`, listOf(workloadNames))
    .option('--contestants <list>', `some of ${contestantNames.join(', ')}`, listOf(contestantNames))
    .option('--runs <n>', 'runs of each contestant in each workload', count)
    .option(
      '--objects <n>',
      'objects in converge, website, sync and backlog; sync-large has ten times as many',
      count,
    )
    .option('--large', `run ${largeWorkloads.join(', ')} instead of the usual workloads`)
    .option('--churn-seconds <n>', 'how long churn lasts, if not 600', count)
    .addOption(
      new Option('--tiny', 'run every workload once, small, for correctness only').conflicts('large'),
    )
    .addOption(
      new Option('--short', 'give the headline ratios in about five minutes').conflicts(['large', 'tiny']),
    )
    .option('--json <file>', 'write the samples and targets there')
    .option('--profile <directory>', "write Keelson's CPU profiles and bundle there")
    .option('--baseline <directory>', 'also run the Keelson contestants as that built checkout has them')
    .option('--no-build', 'use Keelson as it was last built')
    .parse(args, { from: 'user' })
    .opts<Flags>();
  const { tiny = false, objects } = flags;
  const base = tiny ? tinySizes : fullSizes;
  const short = flags.short && shortForm;
  const chosen =
    flags.only ?? short?.workloads ?? (flags.large ? largeWorkloads : tiny ? workloadNames : usualWorkloads);
  // npm moves to the repository's root, and records where it was called.
  const path = (given?: string): string | undefined => given && resolve(process.env.INIT_CWD ?? '', given);
  return {
    command: ['npm run bench', ...(args.length > 0 ? ['--', ...args] : [])].join(' '),
    workloads: workloadNames.filter((name) => (chosen as readonly string[]).includes(name)),
    contestants: flags.contestants ?? short?.contestants ?? contestantNames,
    runs: flags.runs ?? short?.runs ?? (tiny ? 1 : undefined),
    sizes: {
      ...base,
      ...(objects && { converge: objects, website: objects, sync: objects, syncLarge: objects * 10 }),
      churnSeconds: flags.churnSeconds ?? base.churnSeconds,
    },
    tiny,
    build: flags.build,
    json: path(flags.json),
    profile: path(flags.profile),
    baseline: path(flags.baseline),
  };
}

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number above 0.');
}

function listOf<T extends string>(known: readonly T[]): (text: string) => T[] {
  return (text) => {
    const names = text.split(',') as T[];
    if (names.every((name) => known.includes(name))) return names;
    throw new InvalidArgumentError(`Give some of ${known.join(', ')}, separated by commas.`);
  };
}

import { existsSync } from 'node:fs';
import { connect, createLogger, type KubeconfigOptions } from '@keelson/client';
import { readCrds, type Crd } from '@keelson/manifests';
import { crdChecks, findBreakingChanges, formatBreakingChange, type BreakingChange } from '@keelson/resource';
import { CustomResourceDefinition } from '@keelson/resource/kinds';
import { TestEnvironment } from '@keelson/testing';
import { readCrdsAt } from './from-git.js';
import { findRefusedObjects } from './stored-objects.js';

export interface CheckCrdsOptions extends Pick<KubeconfigOptions, 'kubeconfig' | 'context'> {
  against: string;
  allow?: string[];
}

interface Findings {
  changes: BreakingChange[];
  /** The first of the stored objects that would be refused, and how many there are. */
  refused: string[];
  refusedCount: number;
}

const objectsShown = 100;
const warn = (message: string): void => console.error(`warning: ${message}`);

/** Prints its findings, and throws if one of them is not allowed. */
export async function checkCrds(
  path: string,
  { against, allow = [], ...connection }: CheckCrdsOptions,
): Promise<void> {
  const unknown = allow.find((check) => !Object.hasOwn(crdChecks, check));
  if (unknown !== undefined)
    throw new Error(`--allow ${unknown} names no check. There are: ${Object.keys(crdChecks).join(', ')}.`);
  if (against !== 'cluster' && (connection.kubeconfig ?? connection.context))
    throw new Error('--kubeconfig and --context are for "--against cluster". Leave them out.');
  const crds = await readCrds([path], warn);
  const findings: Findings = { changes: [], refused: [], refusedCount: 0 };
  if (against === 'cluster') await compareWithCluster(crds, connection, findings);
  else {
    const old = await (existsSync(against) ? readCrds([against], warn) : readCrdsAt(against, path, warn));
    const findSuccessor = ({ metadata }: Crd): Crd | undefined =>
      crds.find((crd) => crd.metadata.name === metadata.name);
    findings.changes = old.flatMap((crd) => findBreakingChanges(crd, findSuccessor(crd)));
  }

  const { changes, refused, refusedCount } = findings;
  const breaking = changes.filter(({ check }) => !allow.includes(check));
  for (const change of changes)
    console.log(
      breaking.includes(change)
        ? formatBreakingChange(change)
        : `allowed: ${change.place}: ${change.message}`,
    );
  const more = refusedCount > refused.length ? [`and ${refusedCount - refused.length} more`] : [];
  if (refusedCount > 0)
    console.log(
      ['The new schema would refuse or prune these stored objects:', ...refused, ...more].join('\n  '),
    );
  const problems = [
    ...(breaking.length > 0
      ? [
          `${breaking.length} of the changes can break clients or stored objects. To accept one kind of change, pass --allow with its name.`,
        ]
      : []),
    ...(refusedCount > 0 ? [`${refusedCount} of the stored objects would not fit. Correct them first.`] : []),
  ];
  if (problems.length > 0) throw new Error(problems.join(' '));
  console.log(
    `No ${changes.length > 0 ? 'other ' : ''}breaking change in ${crds.length} ${crds.length === 1 ? 'CRD' : 'CRDs'}.`,
  );
}

async function compareWithCluster(
  crds: Crd[],
  options: KubeconfigOptions,
  findings: Findings,
): Promise<void> {
  const log = createLogger('error');
  const client = await connect({ ...options, log });
  let judge: TestEnvironment | undefined;
  const getJudge = async (crd: Crd): Promise<TestEnvironment> => {
    judge ??= await TestEnvironment.start({ backend: 'local', log });
    await judge.installCrds([crd]);
    return judge;
  };
  try {
    for (const crd of crds) {
      const installed = await client.find(CustomResourceDefinition, { name: crd.metadata.name ?? '' });
      if (!installed) {
        console.log(`${crd.metadata.name ?? ''} is not in the cluster yet.`);
        continue;
      }
      const changes = findBreakingChanges(installed, crd);
      findings.changes.push(...changes);
      if (changes.length === 0) continue;
      for await (const line of findRefusedObjects(client, installed, crd, getJudge))
        if (++findings.refusedCount <= objectsShown) findings.refused.push(line);
    }
  } finally {
    await Promise.all([client.close(), judge?.stop()]);
  }
}

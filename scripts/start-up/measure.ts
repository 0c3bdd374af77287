import { ControlPlane } from '@keelson/control-plane';
import { TestEnvironment } from 'keelson/testing';

const rounds = 7;
const limit = 1.5;

type Times = Record<'bare' | 'started' | 'settled', number[]>;

async function timeBare(times: Times): Promise<void> {
  const began = performance.now();
  const plane = await ControlPlane.start();
  times.bare.push(performance.now() - began);
  await plane.stop();
}

async function timeDefault(times: Times): Promise<void> {
  const began = performance.now();
  const env = await TestEnvironment.start({ backend: 'local' });
  try {
    times.started.push(performance.now() - began);
    // The collector fills its caches in the background, and that is part of the cost.
    await env.settled();
    times.settled.push(performance.now() - began);
  } finally {
    await env.stop();
  }
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** Prints the medians, and resolves to whether they are within the limit. */
export async function measureStartUp(): Promise<boolean> {
  // The first start may download, and reads the binaries from disk.
  await (await ControlPlane.start()).stop();
  const times: Times = { bare: [], started: [], settled: [] };
  for (let round = 0; round < rounds; round++) {
    // The order alternates, so that a change in the machine's load falls on both.
    for (const time of round % 2 ? [timeDefault, timeBare] : [timeBare, timeDefault]) await time(times);
  }
  const ratioOf = (values: number[]): number => median(values) / median(times.bare);
  for (const [name, values] of Object.entries(times)) {
    const all = values.map(Math.round).join(' ');
    console.log(
      `${name.padEnd(8)} ${median(values).toFixed(0)} ms, ${ratioOf(values).toFixed(2)} times bare (${all})`,
    );
  }
  const isWithin = ratioOf(times.settled) <= limit;
  if (!isWithin) console.error(`That is over ${limit} times bare. Check that the machine is otherwise idle.`);
  return isWithin;
}

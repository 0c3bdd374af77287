import { setTimeout as sleep } from 'node:timers/promises';

const patience = 300_000;

/** Fails, naming `what`, if the promise takes longer than any workload should. */
export async function inTime<T>(what: string, promise: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(timeout(what)), patience).unref();
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Polls until two readings in a row agree. */
export async function untilSteady(what: string, read: () => Promise<number>): Promise<void> {
  const deadline = Date.now() + patience;
  for (let last = await read(); Date.now() < deadline;) {
    await sleep(100);
    const next = await read();
    if (next === last) return;
    last = next;
  }
  throw timeout(what);
}

function timeout(what: string): Error {
  return new Error(`Waited ${patience / 1000} s for ${what}. Check that the machine is not overloaded.`);
}

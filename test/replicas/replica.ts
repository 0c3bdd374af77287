import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Relay } from '@keelson/control-plane';
import { Lease } from '@keelson/resource/kinds';
import { admin, afterTest, namespace, plane } from '../support/cluster.js';
import { until } from '../support/until.js';
import type { ReplicaSettings } from './operator.js';

let started = 0;

/** An operator process, behind a relay of its own. It is killed after the test. */
export class Replica {
  private constructor(
    readonly id: string,
    readonly relay: Relay,
    readonly process: ChildProcess,
    readonly journal: string,
  ) {}

  static async start({ options, latency }: Pick<ReplicaSettings, 'options' | 'latency'>): Promise<Replica> {
    const id = `replica-${++started}`;
    const [relay, journal] = [await plane.startRelay(), join(plane.directory, `${id}.jsonl`)];
    const kubeconfig = await plane.writeKubeconfig({ server: relay.url, namespace });
    const settings = {
      id,
      latency,
      journal,
      options: { ...options, kubeconfig, cache: { ...options.cache, namespaces: [namespace] } },
    };
    writeFileSync(journal, '');
    const child = spawn(
      process.execPath,
      ['--import=tsx', join(import.meta.dirname, 'operator.ts'), JSON.stringify(settings)],
      {
        env: { LOG_LEVEL: 'silent', ...process.env },
        stdio: ['ignore', 'pipe', 'inherit'],
      },
    );
    afterTest(async () => {
      child.kill('SIGKILL');
      await relay.close();
    });
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
    await until(() => output.includes('started\n'), 90_000);
    return new Replica(id, relay, child, journal);
  }

  get isAlive(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  async end(signal: NodeJS.Signals): Promise<void> {
    this.process.kill(signal);
    await once(this.process, 'exit');
  }

  /** The versions of Leases that the server accepted from it. */
  leaseWrites(): Lease[] {
    const accepted = this.relay.matching(
      ({ resource, verb, status = 500 }) =>
        resource === 'leases' && ['create', 'update'].includes(verb) && status < 300,
    );
    return accepted.map(({ body }) => JSON.parse(body) as Lease);
  }

  /** The names of the Leases that the server shows it as holding. */
  async holdings(): Promise<string[]> {
    const identity = this.leaseWrites()[0]?.spec.holderIdentity;
    const leases = identity ? await admin.list(Lease, { namespace }) : [];
    return leases.flatMap(({ metadata, spec }) =>
      spec.holderIdentity === identity && !metadata.name.includes('-member-') ? metadata.name : [],
    );
  }

  /** Its writes to Things and their ConfigMaps, with the time at which each was begun. */
  writes(): { begun: number; name: string }[] {
    // A killed process may have left half a line.
    const lines = readFileSync(this.journal, 'utf8').split('\n').slice(0, -1);
    return lines.flatMap((line) => {
      const { begun, path } = JSON.parse(line) as { begun: number; path: string };
      const name = /\/(?:things|configmaps)\/([^/?]+)/.exec(path)?.[1];
      return name ? { begun, name } : [];
    });
  }
}

/** The writes that a replica began while the Lease for that object was not its own, or had run out. */
export function unfencedWrites(replicas: Replica[], leaseFor: (name: string) => string): string[] {
  const history = new Map<string, { by: Replica; time: number; until: number }[]>();
  for (const by of replicas) {
    for (const { metadata, spec } of by.leaseWrites()) {
      const time = Date.parse(spec.renewTime!);
      const entry = {
        by,
        time,
        until: spec.holderIdentity ? time + spec.leaseDurationSeconds! * 1000 : time,
      };
      history.set(metadata.name, [...(history.get(metadata.name) ?? []), entry]);
    }
  }
  for (const entries of history.values()) entries.sort((a, b) => a.time - b.time);
  return replicas.flatMap((replica) =>
    replica.writes().flatMap(({ begun, name }) => {
      // Times are whole milliseconds, so an entry of the same millisecond may have come after.
      const inForce = history.get(leaseFor(name))?.findLast(({ time }) => time < begun);
      return inForce?.by === replica && begun <= inForce.until
        ? []
        : `${replica.id} wrote ${name} at ${new Date(begun).toISOString()}`;
    }),
  );
}

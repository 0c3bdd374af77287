import assert from 'node:assert/strict';
import { index, type StoredObject } from '@keelson/resource';
import { ConfigMap } from '@keelson/resource/kinds';
import fc from 'fast-check';
import { Sequence } from '../../src/sequence.js';
import { Indexes } from '../../src/indexes.js';
import { Store, type ObjectEvent } from '../../src/store.js';

const names = ['a', 'b'];
const byParity = index(ConfigMap, ({ metadata }) => [String(Number(metadata.resourceVersion) % 2)]);

interface Change {
  name: string;
  version: number;
  /** Absent for a deletion. */
  object?: StoredObject;
  isSelected: boolean;
}

/** A server's history, a watch that lags it, and requests whose answers arrive in any order. */
class World {
  readonly sequence = new Sequence();
  readonly store: Store;
  readonly history: Change[] = [];
  readonly inFlight: (() => void)[] = [];
  /** For each name, the last version that this process has been told it wrote. */
  readonly confirmed = new Map<string, number>();
  /** What a listener knows from the events alone. */
  readonly replayed = new Map<string, StoredObject>();
  position = 0;

  constructor(readonly hasSelector: boolean) {
    this.store = new Store({ sequence: this.sequence, indexes: new Indexes(assert.ifError), hasSelector });
    this.store.indexes.add(byParity, []);
    this.relist();
  }

  get now(): number {
    return this.history.length;
  }

  latest(name: string, version = this.now): Change | undefined {
    return this.history.slice(0, version).findLast((change) => change.name === name);
  }

  selected(name: string, version = this.now): StoredObject | undefined {
    const change = this.latest(name, version);
    return change?.isSelected ? change.object : undefined;
  }

  change(name: string, isDeletion: boolean, isSelected: boolean): Change {
    const version = this.now + 1;
    const uid = this.latest(name)?.object?.metadata.uid ?? `uid-${version}`;
    const metadata = { name, uid, resourceVersion: String(version), creationTimestamp: '' };
    const object = isDeletion ? undefined : { apiVersion: 'v1', kind: 'ConfigMap', metadata };
    this.history.push({
      name,
      version,
      object,
      isSelected: !isDeletion && (isSelected || !this.hasSelector),
    });
    return this.history.at(-1)!;
  }

  write(name: string, isDeletion: boolean, isSelected: boolean, isAnswerLost: boolean): void {
    const askedAt = this.sequence.tick();
    const uid = this.latest(name)?.object?.metadata.uid;
    if (isDeletion && !uid) return;
    const { version } = this.change(name, isDeletion, isSelected);
    this.inFlight.push(() => {
      if (isAnswerLost) this.store.markDirty(name);
      else if (isDeletion) this.store.recordDeletion(name, uid!);
      else this.store.record(name, this.selected(name, version), String(version), askedAt);
      this.confirmed.set(name, Math.max(version, this.confirmed.get(name) ?? 0));
    });
  }

  /** As a reader does it: a stale key is fetched first. */
  read(name: string): void {
    const [askedAt, version, floor] = [this.sequence.tick(), this.now, this.confirmed.get(name) ?? 0];
    if (!this.store.dirty.has(name)) return;
    this.inFlight.push(() => {
      this.store.record(name, this.selected(name, version), String(version), askedAt);
      this.assertNoOlderThan(name, floor);
    });
  }

  deliver(): void {
    const change = this.history[this.position];
    if (!change) return;
    const before = this.selected(change.name, this.position++);
    const resourceVersion = String(change.version);
    if (change.isSelected) this.replay(this.store.observe(change.object!, false));
    else if (before)
      this.replay(this.store.observe({ ...before, metadata: { ...before.metadata, resourceVersion } }, true));
  }

  /** The watch is down from the request to its answer; writes go on. */
  relist(meanwhile = () => undefined as unknown): void {
    const [askedAt, version] = [this.sequence.tick(), this.now];
    const objects = new Map(
      names.flatMap((name) => (this.selected(name) ? [[name, this.selected(name)!] as const] : [])),
    );
    meanwhile();
    this.position = version;
    this.replay(this.store.replace(objects, String(version), askedAt));
  }

  expire(): void {
    const [askedAt, version] = [this.sequence.tick(), this.now];
    this.inFlight.push(() => this.store.expireAt(String(version), askedAt));
  }

  answer(pick: number): void {
    this.inFlight.splice(pick % Math.max(1, this.inFlight.length), 1)[0]?.();
  }

  replay(events: ObjectEvent[]): void {
    for (const event of events) {
      const { name, uid } = event.object.metadata;
      assert.equal(this.replayed.get(name)?.metadata.uid, event.type === 'added' ? undefined : uid);
      if (event.type === 'deleted') this.replayed.delete(name);
      else this.replayed.set(name, event.object);
    }
  }

  assertNoOlderThan(name: string, floor: number): void {
    const allowed = Array.from({ length: this.now - floor + 1 }, (_, n) => this.selected(name, floor + n));
    assert.ok(allowed.includes(this.store.get(name)), `${name} reads as it was before version ${floor}`);
  }

  check(): void {
    for (const name of names) {
      if (!this.store.dirty.has(name)) this.assertNoOlderThan(name, this.confirmed.get(name) ?? 0);
      assert.equal(
        this.replayed.get(name),
        this.selected(name, this.position),
        'the events follow the watch alone',
      );
    }
    for (const parity of ['0', '1']) {
      const expected = [...this.store.entries()].filter(
        ([, object]) => byParity.valuesOf(object as ConfigMap)[0] === parity,
      );
      assert.deepEqual(
        [...this.store.indexes.lookUp(byParity, parity)!].sort(),
        expected.map(([key]) => key).sort(),
      );
    }
  }
}

type Step = (world: World) => unknown;
const name = fc.oneof({ weight: 4, arbitrary: fc.constant('a') }, { weight: 1, arbitrary: fc.constant('b') });
const rarely = fc.nat(5).map((n) => n === 0);
const step = <T>(
  label: string,
  values: fc.Arbitrary<T>,
  run: (world: World, value: T) => unknown,
): fc.Arbitrary<Step> =>
  values.map((value) =>
    Object.assign((world: World) => run(world, value), {
      toString: () => `${label} ${JSON.stringify(value)}`,
    }),
  );

const write = step('write', fc.tuple(name, fc.boolean(), fc.boolean(), rarely), (world, given) =>
  world.write(...given),
);
const answer = step('answer', fc.nat(3), (world, pick) => world.answer(pick));
const deliver = step('deliver', fc.constant(0), (world) => world.deliver());
const foreign = step('foreign', fc.tuple(name, fc.boolean(), fc.boolean()), (world, given) =>
  world.change(...given),
);
const read = step('read', name, (world, key) => world.read(key));
const rare = fc.oneof(
  step('bookmark', fc.constant(0), (world) => world.store.advance(String(world.position))),
  step('expire', fc.constant(0), (world) => world.expire()),
  step('relist', fc.array(fc.oneof(write, answer, foreign), { maxLength: 4 }), (world, steps) =>
    world.relist(() => steps.forEach((each) => each(world))),
  ),
);
const steps = fc.array(fc.oneof(write, write, answer, answer, deliver, deliver, foreign, read, rare), {
  maxLength: 50,
  size: 'max',
});

describe('the store, under writes, late answers, late events and relists in any order', () => {
  for (const hasSelector of [false, true]) {
    it(`never reads older than a confirmed write, and ends equal to the server, ${hasSelector ? 'with' : 'without'} a selector`, () => {
      const holds = (run: Step[]) => {
        const world = new World(hasSelector);
        const settle = () => {
          while (world.inFlight.length > 0) world.answer(0);
        };
        for (const next of run) {
          next(world);
          world.check();
        }
        settle();
        while (world.position < world.now) {
          world.deliver();
          world.check();
        }
        for (const key of names) world.read(key);
        settle();
        for (const key of names) assert.equal(world.store.get(key), world.selected(key));

        world.expire();
        settle();
        world.store.advance(String(world.now));
        assert.equal(world.store.overrideCount, 0);
      };
      fc.assert(fc.property(steps, holds), { seed: 20_261_225, numRuns: 3000 });
    });
  }
});

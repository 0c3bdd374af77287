import { randomUUID } from 'node:crypto';
import { Crate, Depot } from './cluster.js';
import { blocking, ref, type Scene } from './scene.js';

interface Scenario {
  act: (scene: Scene) => Promise<unknown>;
  survivors: string[];
}

const ghost = { apiVersion: 'v1', kind: 'ConfigMap', name: 'ghost', uid: randomUUID() };

export const scenarios: Record<string, Scenario> = {
  'cascades in the background, through custom and built-in kinds': {
    async act(scene) {
      const top = await scene.make('top', { kind: Crate });
      const middle = await scene.make('middle', { owners: [ref(top)] });
      await scene.make('bottom', { kind: Crate, owners: [ref(middle)] });
      await scene.make('bystander');
      await scene.delete(top);
    },
    survivors: ['bystander'],
  },
  'holds a foreground deletion for a blocking grandchild': {
    async act(scene) {
      const top = await scene.make('top');
      const middle = await scene.make('middle', { owners: [blocking(top)] });
      await scene.make('bottom', { owners: [blocking(middle)], held: true });
      await scene.make('sibling', { owners: [blocking(top)] });
      await scene.delete(top, 'Foreground');
    },
    survivors: ['top, deleting', 'middle of top, deleting', 'bottom of middle, deleting'],
  },
  'does not hold a foreground deletion for a dependent that does not block': {
    async act(scene) {
      const top = await scene.make('top');
      await scene.make('loose', { owners: [ref(top)], held: true });
      await scene.make('tight', { owners: [blocking(top)] });
      await scene.delete(top, 'Foreground');
    },
    survivors: ['loose of top, deleting'],
  },
  'deletes a cycle in the foreground': {
    async act(scene) {
      const first = await scene.make('first');
      const second = await scene.make('second', { owners: [blocking(first)] });
      await scene.setOwners(first, [blocking(second)]);
      await scene.delete(first, 'Foreground');
    },
    survivors: [],
  },
  'orphans dependents': {
    async act(scene) {
      const top = await scene.make('top');
      const middle = await scene.make('middle', { owners: [blocking(top)] });
      await scene.make('bottom', { owners: [ref(middle)] });
      await scene.delete(top, 'Orphan');
    },
    survivors: ['middle', 'bottom of middle'],
  },
  'keeps a dependent while one of its owners is left': {
    async act(scene) {
      const [a, b, c] = [await scene.make('a'), await scene.make('b'), await scene.make('c')];
      await scene.make('kept', { owners: [ref(a), blocking(b), ref(c)] });
      await scene.make('lost', { owners: [ref(a), blocking(b)] });
      await scene.delete(a);
      await scene.delete(b, 'Foreground');
    },
    survivors: ['c', 'kept of c'],
  },
  'follows a cluster-scoped owner': {
    async act(scene) {
      const [going, staying] = [
        await scene.make('going', { kind: Depot }),
        await scene.make('staying', { kind: Depot }),
      ];
      await scene.make('inside', { owners: [ref(going)] });
      await scene.make('outside', { kind: Depot, owners: [ref(going)] });
      await scene.make('kept', { owners: [ref(staying)] });
      await scene.delete(going);
    },
    survivors: ['staying', 'kept of staying'],
  },
  'collects for an owner that never existed, or has another uid': {
    async act(scene) {
      const namesake = await scene.make('namesake');
      await scene.make('haunted', { owners: [ghost] });
      await scene.make('mistaken', { owners: [{ ...ref(namesake), uid: randomUUID() }] });
    },
    survivors: ['namesake'],
  },
  'collects for an owner in another namespace': {
    async act(scene) {
      const foreign = await scene.make('foreign', { namespace: 'default' });
      await scene.make('child', { owners: [ref(foreign)] });
    },
    survivors: ['foreign'],
  },
  'keeps what names an owner that cannot be looked up': {
    async act(scene) {
      await scene.make('alien', {
        owners: [{ ...ghost, apiVersion: 'nowhere.example.com/v1', uid: randomUUID() }],
      });
      await scene.make('wide', { kind: Depot, owners: [{ ...ghost, uid: randomUUID() }] });
    },
    survivors: ['alien of ghost', 'wide of ghost'],
  },
  "waits for an owner's own finalizer": {
    async act(scene) {
      const top = await scene.make('top', { held: true });
      await scene.make('child', { owners: [blocking(top)] });
      await scene.delete(top);
    },
    survivors: ['top, deleting', 'child of top'],
  },
  'removes a namespace with all that it holds': {
    async act(scene) {
      await scene.make('plain');
      await scene.make('custom', { kind: Crate });
      await scene.make('tied', { kind: Depot, owners: [ref(scene.namespace)] });
      await scene.delete(scene.namespace);
    },
    survivors: ['no namespace'],
  },
  'keeps a namespace for a finalizer inside it': {
    async act(scene) {
      await scene.make('plain');
      await scene.make('held', { kind: Crate, held: true });
      await scene.delete(scene.namespace);
    },
    survivors: ['namespace, deleting', 'held, deleting'],
  },
};

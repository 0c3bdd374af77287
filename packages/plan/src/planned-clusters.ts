import type { Cluster } from '@keelson/cache';
import {
  ApiError,
  DryRunError,
  isAlreadyExists,
  isConflict,
  isFieldManagerConflict,
  isNotFound,
  type Server,
  type WriteRequest,
} from '@keelson/client';
import type { Controller } from '@keelson/controller';
import type { ManagerInternals } from '@keelson/manager';
import type { Resource, StoredObject } from '@keelson/resource';
import { buildDefaulter } from './crds.js';
import type { HiddenValues } from './hidden-values.js';
import { keepNewStatusFields } from './new-status-fields.js';
import type { ObjectPlan } from './object-plan.js';
import { PlanningServer, type PlanObserver } from './planning-server.js';
import { ReleaseRbac } from './release-rbac.js';
import { ReleaseWebhooks } from './release-webhooks.js';
import { Wakes, type Reconciled } from './wakes.js';
import { withWrite } from './with-write.js';

interface Options {
  resources: readonly Resource[];
  values: HiddenValues;
  /** The operator's namespace, if that is known. */
  home: string | undefined;
  /** The plan of the object whose reconcile is making the request. */
  getPlan: () => ObjectPlan | undefined;
}

/** The manager's clusters, each behind a `PlanningServer` that tells the objects' plans of their writes. */
export class PlannedClusters {
  /** The uids of the objects that reconciles have written. They are planned even if the selection leaves them out. */
  readonly written = new Set<string>();
  readonly #manager: ManagerInternals;
  readonly #options: Options;
  readonly #fillDefaults: (object: StoredObject) => void;
  readonly #interposed = new Set<Cluster>();
  /** By the name of the cluster. */
  readonly #servers = new Map<string | undefined, PlanningServer>();
  readonly #wakes: Wakes;
  readonly #reconciled = new WeakSet<ObjectPlan>();

  constructor(manager: ManagerInternals, options: Options) {
    this.#manager = manager;
    this.#options = options;
    this.#fillDefaults = buildDefaulter(options.resources);
    this.#wakes = new Wakes(manager.log);
  }

  /** Reconciles the object on these clusters, if the operator would have a reason to. */
  reconcile(controller: Controller, key: string, plan: ObjectPlan): Promise<Reconciled> {
    return this.#wakes.reconcileIfDue(controller, plan, () => {
      this.#reconciled.add(plan);
      return controller.reconcileOnce(key, undefined);
    });
  }

  readonly get = (name?: string): Cluster => {
    const cluster = this.#manager.clusters.get(name);
    if (this.#interposed.has(cluster)) return cluster;
    this.#interposed.add(cluster);
    cluster.connection.interpose((server) =>
      this.#noteRefusals(
        name,
        name === undefined ? this.#buildOwn(cluster, server) : this.#buildServer(name, server),
      ),
    );
    return cluster;
  };

  /** Gives an object of a cluster that `get` has returned a new version in the plan. */
  readonly touch = async ({ name }: Cluster, request: WriteRequest): Promise<StoredObject> => {
    const server = this.#servers.get(name);
    if (!server) throw new Error('The cluster is no part of the plan.');
    return server.touch(request);
  };

  readonly #noteUnseen = (reason: string): void =>
    this.#options.getPlan()?.noteRefusedStep(new DryRunError(reason));

  /** The release's CRDs, RBAC and webhooks are installed in the manager's own cluster alone. */
  #buildOwn(cluster: Cluster, real: Server): Server {
    const { resources, home, getPlan } = this.#options;
    const [rbac, webhooks] = [
      new ReleaseRbac(this.#manager, cluster),
      new ReleaseWebhooks(this.#manager, cluster, home),
    ];
    // The given files pass the webhooks too, but are not written with the operator's rights.
    const isOperators = (): boolean => {
      const plan = getPlan();
      return plan !== undefined && this.#reconciled.has(plan);
    };
    const server: Server = this.#buildServer(
      undefined,
      keepNewStatusFields(real, resources),
      async (admission) => {
        if (isOperators()) await rbac.admit(server, admission);
        return getPlan() ? webhooks.admit(server, admission, this.#noteUnseen) : admission.after;
      },
    );
    const write: Server['write'] = (request) =>
      server.write(request).catch((error: unknown) => {
        throw getPlan() ? webhooks.explain(error, request) : error;
      });
    return rbac.guard(withWrite(server, write), isOperators);
  }

  #buildServer(
    name: string | undefined,
    server: Server,
    admit: PlanObserver['admit'] = ({ after }) => Promise.resolve(after),
  ): Server {
    const { values, getPlan } = this.#options;
    const planning = new PlanningServer(server, {
      onObject: (object) => {
        values.learn(object.kind, object);
        if (name === undefined) this.#fillDefaults(object);
      },
      onChange: (request, before, after) => {
        values.learnChange(before, after);
        getPlan()?.noteChange(name, request, before, after);
        this.#wakes.noteChange(name, request, before, after);
        if (after) this.written.add(after.metadata.uid);
      },
      admit,
      onUnchecked: this.#noteUnseen,
    });
    this.#servers.set(name, planning);
    return planning;
  }

  #noteRefusals(name: string | undefined, server: Server): Server {
    const { values, getPlan } = this.#options;
    const write: Server['write'] = (request) => {
      values.learn(request.resource.kind, request.body);
      return server.write(request).catch((error: unknown) => {
        // These three only tell a reconciler what is there.
        const isAnswer =
          isNotFound(error) ||
          isAlreadyExists(error) ||
          (isConflict(error) && !isFieldManagerConflict(error));
        if (error instanceof ApiError && !isAnswer && !request.dryRun)
          getPlan()?.noteRefusal(name, request, error);
        throw error;
      });
    };
    return withWrite(server, write);
  }
}

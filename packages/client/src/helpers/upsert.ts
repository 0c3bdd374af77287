import { describeObject, isEqual, type JsonObject, type KubeObject } from '@keelson/resource';
import { snapshot } from '../api/bodies.js';
import type { Client } from '../api/client.js';
import type { GetOptions, WriteOptions } from '../api/options.js';
import { ApiError, isAlreadyExists, isNotFound } from '../errors.js';
import { mergePatchType, type Patch } from '../patch/patch.js';
import { withoutServerMetadata } from '../patch/server-metadata.js';
import { mutated, type Mutate } from './mutate.js';
import { isStale, retryWhile, type RetryOptions } from './retry-on-conflict.js';

export type Subject = KubeObject & { status?: JsonObject | undefined };

/** Stores `after` through one endpoint, on condition that the object is still `before`. */
export type Write = (endpoint: 'main' | 'status', before: Subject, after: Subject) => Promise<Subject>;

/** What the main endpoint was asked for and answered. `before` is absent after a create. */
interface MainWrite {
  before?: Subject;
  wanted: Subject;
  stored: Subject;
  statusIsDue: boolean;
}

/** One call of `createOrUpdate` or `createOrPatch`. */
export class Upsert {
  readonly #client: Client;
  readonly #given: Subject;
  readonly #mutate: Mutate<Subject>;
  readonly #write: Write;
  readonly #options: GetOptions & WriteOptions & RetryOptions;

  constructor(
    client: Client,
    object: KubeObject,
    mutate: Mutate<Subject>,
    write: Write,
    options: GetOptions & WriteOptions & RetryOptions,
  ) {
    this.#client = client;
    this.#given = snapshot(object);
    this.#mutate = mutate;
    this.#write = write;
    this.#options = options;
  }

  async run(): Promise<{ object: Subject; outcome: 'created' | 'updated' | 'unchanged' }> {
    const attempt = { writesExisting: false };
    // Any other 404, such as for the namespace of a create, will not pass.
    const lostRace = (error: unknown): boolean =>
      isStale(error) || isAlreadyExists(error) || (attempt.writesExisting && isNotFound(error));
    const main = await retryWhile(
      lostRace,
      async (isRetry) => {
        attempt.writesExisting = false;
        const before = await this.#read(this.#given, isRetry || this.#options.live === true);
        const wanted = await mutated(before ?? withoutServerMetadata(this.#given), this.#mutate);
        attempt.writesExisting = before !== undefined;
        return before ? this.#change(before, wanted) : this.#create(wanted);
      },
      this.#options,
    );
    const object = main.statusIsDue ? await this.#writeStatus(main) : main.stored;
    if (!main.before) return { object, outcome: 'created' };
    // By content: a dry run keeps the resourceVersion, and a default may undo the change.
    const isSame = isEqual(withoutServerMetadata(main.before), withoutServerMetadata(object));
    return { object, outcome: isSame ? 'unchanged' : 'updated' };
  }

  /** The current state of `object`. One that has a uid must still exist. */
  async #read(object: Subject, live: boolean): Promise<Subject | undefined> {
    const { name = '', namespace, uid } = object.metadata;
    const found = await this.#client.find(
      object,
      { name, namespace },
      { live, signal: this.#options.signal },
    );
    if (!uid || found?.metadata.uid === uid) return found;
    // A cache may be behind the caller.
    if (!live) return this.#read(object, true);
    const message = `Cannot write ${describeObject(object)}: it was deleted${found ? ', and another has taken its name' : ''}. To write whichever has that name, pass an object without a uid.`;
    throw new ApiError(message, { code: 404, reason: 'NotFound', message });
  }

  async #create(wanted: Subject): Promise<MainWrite> {
    const statusIsDue = Object.keys(wanted.status ?? {}).length > 0 && (await this.#hasStatusEndpoint());
    const body = statusIsDue ? { ...wanted, status: undefined } : wanted;
    return { wanted, statusIsDue, stored: await this.#client.create(body, this.#options) };
  }

  async #change(before: Subject, wanted: Subject): Promise<MainWrite> {
    const statusIsDue = !isEqual(before.status, wanted.status) && (await this.#hasStatusEndpoint());
    const body = statusIsDue ? { ...wanted, status: before.status } : wanted;
    const stored = isEqual(before, body) ? before : await this.#write('main', before, body);
    return { before, wanted, statusIsDue, stored };
  }

  /** Retries by itself, so that a conflict here does not repeat the main write. */
  #writeStatus({ before, wanted, stored }: MainWrite): Promise<Subject> {
    const statusFor = async (current: Subject): Promise<Subject['status']> => {
      // On a create, mutate did not see the status that the server starts an object with.
      if (!before) return { ...current.status, ...wanted.status };
      return current === stored ? wanted.status : (await mutated(current, this.#mutate)).status;
    };
    const write = async (isRetry: boolean): Promise<Subject> => {
      const current = (isRetry && (await this.#read(stored, true))) || stored;
      const after = { ...current, status: await statusFor(current) };
      if (isEqual(current, after)) return current;
      // A create that was a dry run left nothing to write to.
      if (!current.metadata.resourceVersion) return after;
      const response = await this.#write('status', current, after);
      // In a dry run, the response lacks what the main write changed.
      const wasStored = response.metadata.resourceVersion !== current.metadata.resourceVersion;
      return wasStored ? response : { ...current, status: response.status };
    };
    return retryWhile(isStale, write, this.#options);
  }

  /**
   * The client may be a user's wrapper, which has only the public methods. So this asks with an empty patch:
   * the client tells each patch what discovery says of the kind, and sends none that is empty.
   */
  async #hasStatusEndpoint(): Promise<boolean> {
    let hasStatus = false;
    const render: Patch['render'] = ({ target }) =>
      void (hasStatus = target.resource.subResources.has('status'));
    await this.#client.patch(this.#given, { contentType: mergePatchType, render }, this.#options);
    return hasStatus;
  }
}

import { mergePatch, retryOnConflict, type Client, type Logger } from '@keelson/client';
import { formatKey, type KindRef } from '@keelson/resource';
import type { Secret } from '@keelson/resource/kinds';
import { Poller } from '@keelson/timing';
import type { KeyPair } from '@keelson/tls';
import { retry, Subscription } from 'rxjs';
import { injection, type TrustTarget } from './injection.js';
import {
  dueIn,
  fromSecretData,
  timeLeft,
  toSecretData,
  withNewCertificate,
  type CertificateState,
  type Issuance,
} from './rotation.js';

export const secretKind: KindRef<Secret> = { apiVersion: 'v1', kind: 'Secret' };

const managedBy = { 'app.kubernetes.io/managed-by': 'keelson' };
/** The Secret and the targets are checked this often, even if no watch reports a change. */
const recheckPeriod = 600_000;
const longestOverlap = 600_000;

export interface SelfManagedOptions extends Issuance {
  client: Client;
  log: Logger;
  secret: { namespace: string; name: string };
  targets: readonly TrustTarget[];
  onChange: (pair: KeyPair) => void;
}

/**
 * Issues, shares, injects and rotates the serving certificate. Every replica does the same, with no leader:
 * each step is a write to one Secret under an optimistic lock.
 */
export class SelfManagedCertificate {
  readonly #options: SelfManagedOptions;
  readonly #poller: Poller;
  readonly #watches = new Subscription();
  readonly #missing = new Set<TrustTarget>();
  #state: CertificateState | undefined;
  /** Since when every target has been seen to trust this bundle. */
  #trusted: { bundle: string; since: number } | undefined;

  constructor(options: SelfManagedOptions) {
    this.#options = options;
    this.#poller = new Poller(options.clock);
  }

  /** Resolves once there is a certificate that the existing targets trust. */
  async start(): Promise<void> {
    const { client, log, secret, targets } = this.#options;
    const { signal, wake } = this.#poller;
    const step = (): Promise<number> => retryOnConflict(() => this.#step(), { signal });
    await step();
    const watched: (TrustTarget & { namespace?: string })[] = [{ kind: secretKind, ...secret }, ...targets];
    for (const { kind, name, namespace } of watched) {
      this.#watches.add(
        client
          .watch(kind, { namespace, fields: { 'metadata.name': name } })
          .pipe(retry({ delay: 10_000 }))
          .subscribe(wake),
      );
    }
    this.#poller.start(step, 2000, (error) =>
      log.error(`The webhook certificate cannot be kept up to date. ${error.message}`),
    );
  }

  async stop(): Promise<void> {
    this.#watches.unsubscribe();
    await this.#poller.stop();
  }

  /** Resolves to the time until there is more to do. */
  async #step(): Promise<number> {
    const { client, secret: key, targets } = this.#options;
    const options = { live: true, signal: this.#poller.signal };
    // The targets before the Secret: then the lock keeps a slow replica from putting an older bundle over a newer.
    const objects = await Promise.all(targets.map(({ kind, name }) => client.find(kind, { name }, options)));
    const secret = await client.find(secretKind, key, options);
    if (secret && secret.metadata.labels?.['app.kubernetes.io/managed-by'] !== 'keelson') {
      throw new Error(
        `The Secret ${formatKey(key)} is not Keelson's, so it is left alone. To serve it, mount it and set webhooks.certificate; or delete it.`,
      );
    }
    const stored = fromSecretData(secret?.data, this.#options.clock);
    const state = await this.#advance(stored);
    if (state !== stored) await this.#store(state, secret);
    if (state.serving.cert !== this.#state?.serving.cert) this.#options.onChange(state.serving);
    this.#state = state;

    for (const [position, target] of targets.entries()) {
      const object = objects[position];
      const patch = object && injection(object, state.bundle, this.#options.hosts);
      if (object && patch) {
        this.#trusted = undefined;
        await client.patch(object, patch, options);
      }
      if (object) this.#missing.delete(target);
      else if (!this.#missing.has(target)) this.#warnOfMissing(target);
    }
    if (this.#trusted?.bundle !== state.bundle)
      this.#trusted = { bundle: state.bundle, since: this.#options.clock.monotonic() };
    return Math.min(
      recheckPeriod,
      state.next ? this.#overlapLeft(state) : dueIn(state.serving, this.#options),
    );
  }

  async #advance(stored: CertificateState | undefined): Promise<CertificateState> {
    // A Secret that was deleted or damaged is put back, as other replicas are serving what it held.
    const remembered =
      this.#state && timeLeft(this.#state.serving.cert, this.#options.clock) > 0 ? this.#state : undefined;
    if (!stored) return remembered ?? withNewCertificate(undefined, this.#options);
    if (stored.next)
      return this.#overlapLeft(stored) > 0 ? stored : { bundle: stored.bundle, serving: stored.next };
    return dueIn(stored.serving, this.#options) > 0 ? stored : withNewCertificate(stored, this.#options);
  }

  /** Each API server learns of a new bundle through a watch of its own. */
  #overlapLeft({ bundle }: CertificateState): number {
    const overlap = Math.min(longestOverlap, this.#options.lifetime / 10);
    return this.#trusted?.bundle === bundle
      ? Math.max(0, this.#trusted.since + overlap - this.#options.clock.monotonic())
      : overlap;
  }

  async #store(state: CertificateState, secret: Secret | undefined): Promise<void> {
    const { client, log, secret: key } = this.#options;
    const options = { signal: this.#poller.signal };
    const data = toSecretData(state);
    if (secret) {
      await client.patch(
        secret,
        mergePatch({ metadata: { resourceVersion: secret.metadata.resourceVersion }, data }),
        options,
      );
    } else {
      // RBAC can limit an apply to one name, and not a POST. With this version it creates, or conflicts.
      const metadata = { ...key, labels: managedBy, resourceVersion: '1' };
      const present = Object.fromEntries(Object.entries(data).filter(([, value]) => value !== null));
      await client.apply({ ...secretKind, metadata, type: 'kubernetes.io/tls', data: present }, options);
    }
    log.info(
      { secret: formatKey(key) },
      state.next ? 'Issued the next webhook certificate' : 'Stored the webhook certificate',
    );
  }

  #warnOfMissing(target: TrustTarget): void {
    this.#missing.add(target);
    this.#options.log.warn(
      `The ${target.kind.kind} ${target.name} does not exist, so its webhooks are not called. Apply the generated manifests.`,
    );
  }
}

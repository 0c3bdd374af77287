import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Clock } from '@keelson/timing';
import { assertKeyPair, issueAuthority, issueServing, type KeyPair } from '@keelson/tls';

/** All that replicas share. Each CA signs one certificate and its key is thrown away, so none is stored. */
export interface CertificateState {
  /** Every CA that some replica's certificate may be from. */
  bundle: string;
  serving: KeyPair;
  /** Served once the API server has had time to learn its CA. */
  next?: KeyPair | undefined;
}

export interface Issuance {
  hosts: readonly string[];
  lifetime: number;
  clock: Clock;
}

const encode = (text: string): string => Buffer.from(text).toString('base64');

/** For a merge patch of the Secret. */
export function toSecretData({ bundle, serving, next }: CertificateState): Record<string, string | null> {
  return {
    'ca.crt': encode(bundle),
    'tls.crt': encode(serving.cert),
    'tls.key': encode(serving.key),
    'next.crt': next ? encode(next.cert) : null,
    'next.key': next ? encode(next.key) : null,
  };
}

/** `undefined` unless it holds a certificate that can be served. */
export function fromSecretData(
  data: Record<string, string> | undefined,
  clock: Clock,
): CertificateState | undefined {
  const read = (key: string): string => Buffer.from(data?.[key] ?? '', 'base64').toString();
  const bundle = read('ca.crt');
  const usable = (name: string): KeyPair | undefined => {
    const pair = { cert: read(`${name}.crt`), key: read(`${name}.key`) };
    try {
      assertKeyPair(pair);
      const leaf = new X509Certificate(pair.cert);
      return timeLeft(pair.cert, clock) > 0 &&
        authoritiesIn(bundle).some((ca) => leaf.verify(new X509Certificate(ca).publicKey))
        ? pair
        : undefined;
    } catch {
      return undefined;
    }
  };
  const [serving, next] = [usable('tls'), usable('next')];
  return serving ? { bundle, serving, next } : next && { bundle, serving: next };
}

/** Milliseconds until a successor is due: at two thirds of the lifetime, or now if a host is missing. */
export function dueIn({ cert }: KeyPair, { hosts, lifetime, clock }: Issuance): number {
  const leaf = new X509Certificate(cert);
  const coversAll = hosts.every((host) => (isIP(host) ? leaf.checkIP(host) : leaf.checkHost(host)));
  return coversAll ? Math.max(0, timeLeft(cert, clock) - lifetime / 3) : 0;
}

/** The first state, or the given one with a successor. Expired CAs leave the bundle. */
export async function withNewCertificate(
  state: CertificateState | undefined,
  { hosts, lifetime, clock }: Issuance,
): Promise<CertificateState> {
  // The old hosts stay, or replicas of two releases would replace each other's certificates for ever.
  const names = state ? (new X509Certificate(state.serving.cert).subjectAltName ?? '').split(', ') : [];
  const known = names.flatMap((name) => /^(?:DNS|IP Address):([\w.:*-]+)$/.exec(name)?.[1] ?? []);
  const now = clock.now();
  const authority = await issueAuthority({ name: 'keelson-webhook-ca', lifetime, now });
  const pair = await issueServing(authority, { hosts: [...new Set([...hosts, ...known])], lifetime, now });
  const bundle = [
    ...authoritiesIn(state?.bundle ?? '').filter((ca) => timeLeft(ca, clock) > 0),
    authority.cert,
  ].join('');
  return state ? { bundle, serving: state.serving, next: pair } : { bundle, serving: pair };
}

export function timeLeft(cert: string, clock: Clock): number {
  return Date.parse(new X509Certificate(cert).validTo) - clock.now();
}

function authoritiesIn(bundle: string): string[] {
  return bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n/g) ?? [];
}

import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { assertDuration, systemClock, toError } from '@keelson/timing';
import type * as X509 from '@peculiar/x509';
import { assertKeyPair, type KeyPair } from './key-pair.js';

// Elliptic-curve keys take a millisecond to make; RSA keys take hundreds.
const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** How far back a certificate is dated, for a peer whose clock is behind. */
const clockSkew = 60 * 60 * 1000;

interface Validity {
  /** Milliseconds from `now`. A certificate never outlives the CA that signs it. */
  lifetime: number;
  /** Milliseconds since the epoch. Default: the system clock's time. */
  now?: number;
}

interface LeafOptions extends Validity {
  /** DNS names or IP addresses. */
  hosts?: readonly string[];
}

/** Issues a self-signed CA. */
export async function issueAuthority(options: Validity & { name: string }): Promise<KeyPair> {
  const x509 = await loadLibrary();
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: new x509.Name([{ CN: [{ utf8String: options.name }] }]),
    keys,
    signingAlgorithm: algorithm,
    ...toDates(options),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toKeyPair(certificate, keys);
}

/** Issues a server's certificate for `hosts`. */
export async function issueServing(authority: KeyPair, options: LeafOptions): Promise<KeyPair> {
  if (!options.hosts?.length)
    throw new TypeError('A serving certificate has no hosts. Give a DNS name or an IP address.');
  // Clients match the alternative names, and a host may be too long for a common name.
  return issueLeaf(authority, 'CN=keelson-serving', ['serverAuth'], options);
}

/** Issues a certificate that kube-apiserver takes for `user` in `groups`. With `hosts`, a server can use it too. */
export function issueClient(
  authority: KeyPair,
  { user, groups = [], ...options }: LeafOptions & { user: string; groups?: readonly string[] },
): Promise<KeyPair> {
  const subject = [
    ...groups.map((group) => ({ O: [{ utf8String: group }] })),
    { CN: [{ utf8String: user }] },
  ];
  return issueLeaf(
    authority,
    subject,
    options.hosts ? ['serverAuth', 'clientAuth'] : ['clientAuth'],
    options,
  );
}

async function issueLeaf(
  authority: KeyPair,
  subject: string | X509.JsonNameParams,
  usages: ('serverAuth' | 'clientAuth')[],
  { hosts = [], ...validity }: LeafOptions,
): Promise<KeyPair> {
  const x509 = await loadLibrary();
  const signingKey = await importSigningKey(authority);
  const issuer = new x509.X509Certificate(authority.cert);
  const keys = await generateKeys();
  const names = hosts.map((value): X509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: new x509.Name(subject),
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey,
    signingAlgorithm: algorithm,
    ...toDates(validity, issuer.notAfter.getTime()),
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => x509.ExtendedKeyUsage[usage])),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      // During a rotation a bundle holds two CAs of one name, and the key identifier tells them apart.
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toKeyPair(certificate, keys);
}

/** The library is loaded on use, as most operators never issue a certificate. */
async function loadLibrary(): Promise<typeof X509> {
  // The X.509 library refuses to load without this polyfill.
  await import('reflect-metadata');
  return import('@peculiar/x509');
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
}

async function importSigningKey(authority: KeyPair): Promise<webcrypto.CryptoKey> {
  try {
    assertKeyPair(authority);
    const der = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
    return await webcrypto.subtle.importKey('pkcs8', der, algorithm, false, ['sign']);
  } catch (cause) {
    throw new Error(
      `Cannot sign with this CA: ${toError(cause).message}. Give a CA and its P-256 key, as PEM.`,
      { cause },
    );
  }
}

function toDates(
  { lifetime, now = systemClock.now() }: Validity,
  latest = Infinity,
): { notBefore: Date; notAfter: Date } {
  assertDuration("A certificate's lifetime", lifetime);
  if (latest <= now) throw new Error(`The CA expired at ${new Date(latest).toISOString()}. Issue a new one.`);
  return { notBefore: new Date(now - clockSkew), notAfter: new Date(Math.min(now + lifetime, latest)) };
}

function toKeyPair(certificate: X509.X509Certificate, { privateKey }: webcrypto.CryptoKeyPair): KeyPair {
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}

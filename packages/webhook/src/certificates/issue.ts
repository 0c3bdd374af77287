import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { assertDuration, toError } from '@keelson/timing';
import type * as X509 from '@peculiar/x509';
import { assertKeyPair, type KeyPair } from './key-pair.js';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** How far back a certificate is dated, for a peer whose clock is behind. */
const clockSkew = 60 * 60 * 1000;

/** A new self-signed CA. `lifetime` is in milliseconds from now. */
export async function issueAuthority({
  name,
  lifetime,
}: {
  name: string;
  lifetime: number;
}): Promise<KeyPair> {
  const x509 = await loadLibrary();
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: new x509.Name([{ CN: [{ utf8String: name }] }]),
    keys,
    signingAlgorithm: algorithm,
    ...validity(lifetime),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toKeyPair(certificate, keys);
}

/** A server's certificate for `hosts`, which are DNS names or IP addresses. It never outlives `authority`. */
export async function issueServing(
  authority: KeyPair,
  { hosts, lifetime }: { hosts: readonly string[]; lifetime: number },
): Promise<KeyPair> {
  if (hosts.length === 0)
    throw new TypeError('A serving certificate has no hosts. Give a DNS name or an IP address.');
  const x509 = await loadLibrary();
  const signingKey = await signingKeyOf(authority);
  const issuer = new x509.X509Certificate(authority.cert);
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    // Clients match the alternative names, and a host may be too long for a common name.
    subject: 'CN=keelson-serving',
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey,
    signingAlgorithm: algorithm,
    ...validity(lifetime, issuer.notAfter.getTime()),
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
      // During a rotation, a bundle holds two CAs of one name.
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toKeyPair(certificate, keys);
}

/** Loaded on use, as most operators never issue a certificate. */
async function loadLibrary(): Promise<typeof X509> {
  await import('reflect-metadata');
  return import('@peculiar/x509');
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
}

async function signingKeyOf(authority: KeyPair): Promise<webcrypto.CryptoKey> {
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

function validity(lifetime: number, latest = Infinity): { notBefore: Date; notAfter: Date } {
  assertDuration("A certificate's lifetime", lifetime);
  const now = Date.now();
  if (latest <= now) throw new Error(`The CA expired at ${new Date(latest).toISOString()}. Issue a new one.`);
  return { notBefore: new Date(now - clockSkew), notAfter: new Date(Math.min(now + lifetime, latest)) };
}

function toKeyPair(certificate: X509.X509Certificate, { privateKey }: webcrypto.CryptoKeyPair): KeyPair {
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}

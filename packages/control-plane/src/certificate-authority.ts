import { KeyObject, webcrypto } from 'node:crypto';
import type * as X509 from '@peculiar/x509';

/** A certificate and its private key, both PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

// Elliptic-curve keys take a millisecond to make; RSA keys take hundreds.
const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const day = 24 * 60 * 60 * 1000;

/** A throwaway authority whose key never leaves memory. */
export class CertificateAuthority {
  readonly #x509: typeof X509;
  readonly #root: X509.X509Certificate;
  readonly #signingKey: webcrypto.CryptoKey;

  private constructor(x509: typeof X509, root: X509.X509Certificate, signingKey: webcrypto.CryptoKey) {
    this.#x509 = x509;
    this.#root = root;
    this.#signingKey = signingKey;
  }

  static async create(): Promise<CertificateAuthority> {
    await import('reflect-metadata'); // The X.509 library refuses to load without it.
    const x509 = await import('@peculiar/x509');
    const keys = await generateKeys();
    const root = await x509.X509CertificateGenerator.createSelfSigned({
      name: [{ CN: ['keelson-control-plane-ca'] }],
      keys,
      signingAlgorithm: algorithm,
      ...validity(),
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      ],
    });
    return new CertificateAuthority(x509, root, keys.privateKey);
  }

  get cert(): string {
    return `${this.#root.toString('pem')}\n`;
  }

  /** Valid for clients too, since kube-apiserver presents it to etcd. */
  issueLoopback(): Promise<KeyPair> {
    const { ExtendedKeyUsage, ExtendedKeyUsageExtension, SubjectAlternativeNameExtension } = this.#x509;
    return this.#issue(
      'keelson-control-plane',
      [],
      [
        new ExtendedKeyUsageExtension([ExtendedKeyUsage.serverAuth, ExtendedKeyUsage.clientAuth]),
        new SubjectAlternativeNameExtension([
          { type: 'ip', value: '127.0.0.1' },
          { type: 'dns', value: 'localhost' },
        ]),
      ],
    );
  }

  issueClient(user: string, groups: string[]): Promise<KeyPair> {
    const { ExtendedKeyUsage, ExtendedKeyUsageExtension } = this.#x509;
    return this.#issue(user, groups, [new ExtendedKeyUsageExtension([ExtendedKeyUsage.clientAuth])]);
  }

  async #issue(name: string, groups: string[], extensions: X509.Extension[]): Promise<KeyPair> {
    const keys = await generateKeys();
    const certificate = await this.#x509.X509CertificateGenerator.create({
      subject: new this.#x509.Name([
        ...groups.map((group) => ({ O: [{ utf8String: group }] })),
        { CN: [{ utf8String: name }] },
      ]),
      issuer: this.#root.subjectName,
      publicKey: keys.publicKey,
      signingKey: this.#signingKey,
      signingAlgorithm: algorithm,
      ...validity(),
      extensions,
    });
    return { cert: `${certificate.toString('pem')}\n`, key: toPem(keys.privateKey) };
  }
}

export async function generatePrivateKey(): Promise<string> {
  return toPem((await generateKeys()).privateKey);
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
}

function toPem(key: webcrypto.CryptoKey): string {
  // kube-apiserver derives a token-verifying public key from SEC 1, but not from PKCS #8.
  return KeyObject.from(key).export({ type: 'sec1', format: 'pem' }).toString();
}

function validity(): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - day), notAfter: new Date(Date.now() + 365 * day) };
}

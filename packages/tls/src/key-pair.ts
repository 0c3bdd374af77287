import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';

/** A certificate, perhaps followed by its chain, and its private key. Both are PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** Throws unless a TLS server could use the pair. */
export function assertKeyPair({ cert, key }: KeyPair): void {
  // A secure context alone accepts empty text, and a key of another type than the certificate's.
  if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
    throw new Error('the key does not belong to the certificate');
  createSecureContext({ cert, key });
}

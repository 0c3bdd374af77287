import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CertificateFiles } from './follow.js';

/** Where controller-runtime looks for a server's certificate, and so where manifests for Go mount it. */
export function findConventionalCertificate(server: 'webhook' | 'metrics'): CertificateFiles | undefined {
  const directory = join(tmpdir(), `k8s-${server}-server`, 'serving-certs');
  return existsSync(join(directory, 'tls.crt')) ? { directory } : undefined;
}

import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { issueAuthority, issueClient, type KeyPair } from '@keelson/tls';

export const certificateLifetime = 365 * 24 * 60 * 60 * 1000;

export interface Credentials {
  /** A throwaway CA, whose key is never written to disk. */
  authority: KeyPair;
  serving: KeyPair;
  adminToken: string;
  files: Record<'ca' | 'cert' | 'key' | 'serviceAccountKey' | 'tokens', string>;
}

/** Makes every secret that the servers need, and writes the files that their flags name. */
export async function createCredentials(directory: string): Promise<Credentials> {
  const write = async (name: string, content: string): Promise<string> => {
    const path = join(directory, name);
    await writeFile(path, content, { mode: 0o600 });
    return path;
  };
  const authority = await issueAuthority({ name: 'keelson-control-plane-ca', lifetime: certificateLifetime });
  // The serving certificate is a client certificate too, since kube-apiserver presents it to etcd.
  const serving = await issueClient(authority, {
    user: 'keelson-control-plane',
    hosts: ['127.0.0.1', 'localhost'],
    lifetime: certificateLifetime,
  });
  const adminToken = randomBytes(24).toString('hex');
  const files = {
    ca: await write('ca.crt', authority.cert),
    cert: await write('serving.crt', serving.cert),
    key: await write('serving.key', serving.key),
    serviceAccountKey: await write('service-account.key', generateServiceAccountKey()),
    tokens: await write('tokens.csv', `${adminToken},admin,admin,system:masters\n`),
  };
  return { authority, serving, adminToken, files };
}

function generateServiceAccountKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  // kube-apiserver derives a token-verifying public key from SEC 1, but not from PKCS #8.
  return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

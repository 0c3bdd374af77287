import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CertificateAuthority, generatePrivateKey, type KeyPair } from './certificate-authority.js';

export interface Credentials {
  authority: CertificateAuthority;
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
  const authority = await CertificateAuthority.create();
  const serving = await authority.issueLoopback();
  const adminToken = randomBytes(24).toString('hex');
  const files = {
    ca: await write('ca.crt', authority.cert),
    cert: await write('serving.crt', serving.cert),
    key: await write('serving.key', serving.key),
    serviceAccountKey: await write('service-account.key', await generatePrivateKey()),
    tokens: await write('tokens.csv', `${adminToken},admin,admin,system:masters\n`),
  };
  return { authority, serving, adminToken, files };
}

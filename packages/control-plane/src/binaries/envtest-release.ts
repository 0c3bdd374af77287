import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { platform } from './binaries.js';
import type { Installer } from './binary-cache.js';
import type { SourceOptions } from './conda-forge.js';
import { withHttpGet, type HttpGet } from './http-get.js';
import { compareVersions, newestSatisfying } from './version.js';

const officialIndex =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';

interface Archive {
  hash: string;
  selfLink: string;
}

interface Index {
  releases?: Record<string, Record<string, Archive | undefined> | undefined>;
}

/** Installs the archive that `setup-envtest` would. */
export function envtestRelease({ version, env, report }: SourceOptions): Installer {
  return async (prefix) => {
    const file = `${prefix}.tar.gz`;
    await withHttpGet(env, async (get) => {
      const archive = await findArchive(get, env.KEELSON_ENVTEST_INDEX || officialIndex, version);
      await download(get, archive, file, report);
    });
    const bin = join(prefix, 'bin');
    await mkdir(bin, { recursive: true });
    const { extract } = await import('tar');
    // The files are under controller-tools/envtest/.
    await extract({ file, cwd: bin, strip: 2, strict: true, preserveOwner: false });
  };
}

async function findArchive(get: HttpGet, indexUrl: string, requested: string): Promise<Archive> {
  const { parse } = await import('yaml');
  const index = parse(await (await get(indexUrl)).text()) as Index | null;
  if (!index?.releases) throw new Error(`${indexUrl} is not an index of envtest releases`);
  const archives = new Map<string, Archive>();
  for (const [tag, files] of Object.entries(index.releases)) {
    const archive = files?.[`envtest-${tag}-${platform}.tar.gz`];
    if (archive) archives.set(tag.replace(/^v/, ''), archive);
  }
  const versions = [...archives.keys()].sort(compareVersions);
  const archive = archives.get(newestSatisfying(versions, requested) ?? '');
  if (!archive) {
    throw new Error(`no release ${requested} for ${platform}; it has ${versions.join(', ') || 'none'}`);
  }
  return archive;
}

async function download(
  get: HttpGet,
  archive: Archive,
  file: string,
  report: SourceOptions['report'],
): Promise<void> {
  const name = basename(archive.selfLink);
  report(`Downloading ${archive.selfLink}`);
  const response = await get(archive.selfLink);
  const size = Number(response.headers.get('content-length'));
  const hash = createHash('sha512');

  async function* measured(): AsyncGenerator<Uint8Array> {
    let received = 0;
    let reportedPercent = 0;
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      received += chunk.length;
      const percent = size > 0 ? Math.floor((received / size) * 10) * 10 : 0;
      if (percent > reportedPercent) report(`${name}: ${percent}% of ${(size / 1e6).toFixed(1)} MB`);
      reportedPercent = percent;
      yield chunk;
    }
  }

  await pipeline(measured(), createWriteStream(file)).catch((cause: unknown) => {
    throw new Error(`the download of ${name} broke off`, { cause });
  });
  const actual = hash.digest('hex');
  if (actual !== archive.hash) {
    throw new Error(`the SHA-512 of ${name} is ${actual}, but the index says ${archive.hash}`);
  }
}

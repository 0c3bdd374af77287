import { Session } from 'node:inspector/promises';
import type { Logger } from '@keelson/client';
import { pause } from '@keelson/timing';
import type { BindAddress } from './bind-address.js';
import { isOwnHost } from './host-check.js';
import { TextServer, type Route, type TextAnswer } from './text-server.js';

const longestProfile = 300;
/** Go's: one allocation in about this many bytes is recorded. */
const samplingInterval = 512 * 1024;

/**
 * Serves V8's profiles at Go's paths. The heap is sampled, and never dumped: a snapshot doubles the memory that
 * is in use, and holds every cached Secret.
 */
export async function serveProfiles(
  address: BindAddress,
  log: Logger,
): Promise<Pick<TextServer, 'url' | 'close'>> {
  const session = new Session();
  const closing = new AbortController();
  let isProfiling = false;

  const profileCpu = async (seconds: number): Promise<TextAnswer> => {
    if (!(seconds > 0 && seconds <= longestProfile))
      return { code: 400, body: `Give "seconds" as a number above 0, up to ${longestProfile}.\n` };
    if (isProfiling) return { code: 409, body: 'A CPU profile is being taken. Wait for it to end.\n' };
    isProfiling = true;
    try {
      await session.post('Profiler.enable');
      await session.post('Profiler.start');
      await pause(seconds * 1000, closing.signal);
      if (closing.signal.aborted) return { code: 503, body: 'The manager is stopping.\n' };
      const { profile } = await session.post('Profiler.stop');
      await session.post('Profiler.disable');
      return download('operator.cpuprofile', profile);
    } finally {
      isProfiling = false;
    }
  };
  const route: Route = async ({ pathname, searchParams }, request) => {
    if (!isOwnHost(request, address.host)) return { code: 403, body: 'Ask for localhost.\n' };
    if (pathname === '/debug/pprof/profile') return profileCpu(Number(searchParams.get('seconds') ?? 30));
    if (pathname !== '/debug/pprof/heap') return undefined;
    return download('operator.heapprofile', (await session.post('HeapProfiler.getSamplingProfile')).profile);
  };

  const server = await TextServer.listen(address, route, log);
  session.connect();
  await session.post('HeapProfiler.startSampling', { samplingInterval });
  const close = async (): Promise<void> => {
    closing.abort();
    await server.close();
    await session.post('HeapProfiler.stopSampling');
    session.disconnect();
  };
  return { url: server.url, close };
}

function download(name: string, profile: object): TextAnswer {
  const headers = {
    'content-type': 'application/json',
    'content-disposition': `attachment; filename=${name}`,
  };
  return { code: 200, body: JSON.stringify(profile), headers };
}

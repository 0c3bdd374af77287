import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { explain } from '../errors.js';
import { acceptStreams } from './spdy-streams.js';

/** A command that someone runs in a simulated pod. */
export interface ExecRequest {
  namespace: string;
  pod: string;
  container: string;
  /** Empty for an attach. */
  command: string[];
  stdin: string;
}

/** What the command prints, and how it ends. Default: nothing, and 0. */
export interface ExecAnswer {
  stdout?: string | undefined;
  stderr?: string | undefined;
  exitCode?: number | undefined;
}

/** A throw fails the exec, as when the container has no such program. */
export type ExecHandler = (request: ExecRequest) => Promise<ExecAnswer> | ExecAnswer;

/** Answers the API server's upgrade request for an exec or attach, as a kubelet would. */
export async function serveExec(
  { url = '', headers }: IncomingMessage,
  socket: Duplex,
  handler: ExecHandler,
): Promise<void> {
  const { pathname, searchParams: query } = new URL(url, 'https://kubelet');
  const [, action = '', namespace = '', pod = '', container = ''] = pathname.split('/');
  socket.on('error', () => undefined);
  if (!['exec', 'attach'].includes(action) || headers.upgrade !== 'SPDY/3.1' || query.has('tty')) {
    const reason =
      'A simulated node serves only exec and attach, without a terminal, from Kubernetes 1.30 on.';
    return void socket.end(`HTTP/1.1 400 Bad Request\r\nContent-Length: ${reason.length}\r\n\r\n${reason}`);
  }
  socket.write(
    'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n',
  );
  // client-go opens them in this order. `error` is the kubelet's word for stderr.
  const names = ['status', ...['input', 'output', 'error'].filter((name) => query.has(name))];
  const streams = await acceptStreams(socket, names.length);
  const [status, input, output, error] = ['status', 'input', 'output', 'error'].map(
    (name) => streams[names.indexOf(name)],
  );

  const stdin = input ? await text(input.input) : '';
  let answer: ExecAnswer = {};
  let outcome: object;
  try {
    answer = await handler({ namespace, pod, container, command: query.getAll('command'), stdin });
    const details = { causes: [{ reason: 'ExitCode', message: String(answer.exitCode) }] };
    outcome = answer.exitCode
      ? { status: 'Failure', reason: 'NonZeroExitCode', details }
      : { status: 'Success' };
  } catch (thrown) {
    outcome = { status: 'Failure', message: explain(thrown) };
  }
  output?.end(Buffer.from(answer.stdout ?? ''));
  error?.end(Buffer.from(answer.stderr ?? ''));
  status?.end(Buffer.from(JSON.stringify(outcome)));
  socket.on('end', () => socket.end());
}

import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

// Runs the server, prints its process id, and kills it when standard input closes. The kernel closes that
// pipe however this process ends, so not even SIGKILL leaves a server behind. The last kill ends the rest of
// the shell's own process group: the reader, and anything that a wrapper script started.
const supervisor = `
exec 3<&0
"$@" >&2 3<&- &
server=$!
exec 2>/dev/null
{ read -r _ <&3; kill -9 $server; } &
echo $server
wait $server
status=$?
trap '' TERM
kill -s TERM -- -$$
wait
exit $status`;

const keptOutputLength = 8000;
const startTimeout = 60_000;
const pollInterval = 20;

export interface ServerCommand {
  name: string;
  binary: string;
  flags: string[];
  isReady: () => Promise<boolean>;
}

/** A child process that cannot outlive this one. */
export class ServerProcess {
  readonly #shell: ChildProcessWithoutNullStreams;
  readonly #pid: Promise<number>;
  readonly #closed: Promise<void>;
  #output = '';
  #ending: string | undefined;

  private constructor({ name, binary, flags }: ServerCommand) {
    // Detached, so that after Ctrl-C the server is still there for this process's own shutdown.
    const shell = spawn('/bin/sh', ['-c', supervisor, name, binary, ...flags], { detached: true });
    const attached = process.env.KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT?.toLowerCase() === 'true';
    shell.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#output = (this.#output + text).slice(-keptOutputLength);
      if (attached) process.stderr.write(text);
    });
    shell.on('error', (error) => (this.#ending = `could not be run (${error.message})`));
    this.#shell = shell;
    this.#pid = new Promise((resolve) => shell.stdout.on('data', (line) => resolve(Number(String(line)))));
    this.#closed = new Promise((resolve) => {
      shell.on('close', (code, signal) => {
        this.#ending ??= `exited with ${signal ?? `code ${String(code)}`}`;
        resolve();
      });
    });
  }

  /** Resolves when the server is ready; otherwise rejects with the end of its output. */
  static async start(command: ServerCommand): Promise<ServerProcess> {
    const server = new ServerProcess(command);
    const deadline = performance.now() + startTimeout;
    while (!(await command.isReady())) {
      if (!server.running || performance.now() > deadline) {
        const problem = server.#ending ?? `was not ready after ${startTimeout / 1000} s`;
        await server.stop();
        throw new Error(
          `${command.name} failed to start: ${command.binary} ${problem}. Its output ends with:\n` +
            `${server.#output.trim()}\n` +
            'Set KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT=true to see all of it.',
        );
      }
      await sleep(pollInterval);
    }
    return server;
  }

  get running(): boolean {
    return this.#ending === undefined;
  }

  async whileFrozen(action: () => Promise<void>): Promise<void> {
    const pid = await this.#pid;
    process.kill(pid, 'SIGSTOP');
    try {
      await action();
    } finally {
      process.kill(pid, 'SIGCONT');
    }
  }

  /** Kills outright: there is nothing to save, and a graceful exit waits a minute for open watches. */
  async stop(): Promise<void> {
    this.#shell.stdin.destroy();
    await this.#closed;
  }
}

import { levels, pino, type DestinationStream, type Logger } from 'pino';

export type { Logger };

/** JSON lines on stdout, or readable ones on a terminal, at the level in `LOG_LEVEL`. */
export function createLogger(defaultLevel = 'info', destination?: DestinationStream): Logger {
  const level = process.env.LOG_LEVEL?.trim().toLowerCase() || defaultLevel;
  const known = [...Object.keys(levels.values), 'silent'];
  if (!known.includes(level)) {
    throw new Error(`LOG_LEVEL is ${JSON.stringify(level)}. Set it to one of: ${known.join(', ')}.`);
  }
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    // Synchronous, so that the lines before a crash are not lost. It is also cheaper than the thread pool.
    destination ?? (process.stdout.isTTY ? readableLines() : pino.destination({ sync: true })),
  );
}

function readableLines(): DestinationStream {
  // Loaded on use, as a pod never has a terminal.
  const pretty = import('pino-pretty').then(({ build }) => build({ sync: true, singleLine: true }));
  return { write: (line) => void pretty.then((stream) => stream.write(line)) };
}

import { pino, type Logger } from 'pino';

/** A logger, and the lines that it has written, as in `warn: message`. */
export function recordLog(): { log: Logger; lines: string[] } {
  const lines: string[] = [];
  const write = (text: string) => {
    const { level, msg, err } = JSON.parse(text) as { level: string; msg: string; err?: { message: string } };
    lines.push([level, msg, err?.message ?? []].flat().join(': '));
  };
  return { log: pino({ formatters: { level: (level) => ({ level }) } }, { write }), lines };
}

import { parseArgs } from 'node:util';
import { toError } from '@keelson/timing';

/** One command-line flag. */
export interface Flag {
  readonly type: 'string' | 'boolean';
  /** Its line in `--help`. */
  readonly help: string;
  readonly default?: string | boolean;
}

/** The value of each flag. It can be `undefined` unless the flag has a default. */
export type FlagValues<Flags extends Record<string, Flag>> = {
  -readonly [Name in keyof Flags]:
    | (Flags[Name]['type'] extends 'boolean' ? boolean : string)
    | (Flags[Name] extends { default: string | boolean } ? never : undefined);
};

/** Lists the flags, for `--help` or after a bad one. Print it, and exit with `exitCode`. */
export class FlagsError extends Error {
  override readonly name = 'FlagsError';
  /** 0 for `--help`, 1 in a plan, and otherwise 2. */
  readonly exitCode: number;

  constructor(message: string, exitCode: number) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** Gives the values to `read`. What that throws is reported as a bad flag. */
export function readFlags<Flags extends Record<string, Flag>, Result>(
  args: readonly string[],
  flags: Flags,
  read: (values: FlagValues<Flags>) => Result,
): Result {
  let problem = '';
  try {
    const { values } = parseArgs({
      args: args.map((arg) => fromGoSyntax(arg, flags)),
      options: { ...flags, help: { type: 'boolean', short: 'h' } },
      allowNegative: true,
    });
    if (!(values as { help?: boolean }).help) return read(values as unknown as FlagValues<Flags>);
  } catch (error) {
    problem = `${toError(error).message}\n`;
  }
  const lines = Object.entries({ ...flags, help: { help: 'show this' } }).map(
    ([flag, spec]: [string, Omit<Flag, 'type'>]) =>
      `  --${flag.padEnd(27)} ${spec.help}${(spec.default ?? '') === '' ? '' : ` (default: ${String(spec.default)})`}`,
  );
  // For a plan, 2 means that there are changes.
  const badFlagCode = args.some((arg) => /^--?plan\b/.test(arg)) ? 1 : 2;
  throw new FlagsError(`${problem}Flags:\n${lines.join('\n')}`, problem ? badFlagCode : 0);
}

/** Go's flags may have one dash, and a boolean may have a value, as in `-leader-elect=true`. */
function fromGoSyntax(arg: string, flags: Record<string, Flag>): string {
  const [, name = '', value = ''] = /^--?([^=]+)(=.*)?$/s.exec(arg) ?? [];
  if (!Object.hasOwn(flags, name)) return arg;
  if (flags[name]?.type === 'boolean') {
    if (/^=(1|t|true)$/i.test(value)) return `--${name}`;
    if (/^=(0|f|false)$/i.test(value)) return `--no-${name}`;
  }
  return `--${name}${value}`;
}

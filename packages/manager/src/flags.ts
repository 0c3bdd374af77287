import { parseArgs } from 'node:util';
import { toError } from '@keelson/timing';
import type { ManagerOptions } from './options.js';

/** What `optionsFromFlags` takes. */
export interface FlagOptions {
  /** The operator's name, which its Lease and its webhooks' objects take. */
  name: string;
  /** Default: the process's own. */
  args?: readonly string[] | undefined;
}

/** Lists the flags, for `--help` or after a bad one. Print it, and exit with `exitCode`. */
export class FlagsError extends Error {
  override readonly name = 'FlagsError';
  /** 0 for `--help`, and otherwise 2. */
  readonly exitCode: number;

  constructor(message: string, exitCode: number) {
    super(message);
    this.exitCode = exitCode;
  }
}

const flags = {
  kubeconfig: { type: 'string', help: 'the path of a kubeconfig, outside a cluster' },
  'leader-elect': { type: 'boolean', help: 'reconcile in one replica at a time' },
  'health-probe-bind-address': {
    type: 'string',
    default: ':8081',
    help: 'where /healthz and /readyz are served, or 0',
  },
  'inspector-bind-address': { type: 'string', help: 'where the inspector is served; ":8082" is on loopback' },
  'metrics-bind-address': { type: 'string', default: '0', help: 'where /metrics is served, or 0' },
  'metrics-secure': { type: 'boolean', help: 'serve metrics over TLS, to callers that RBAC allows' },
  'metrics-cert-path': {
    type: 'string',
    help: 'the folder of the metrics certificate, instead of a self-signed one',
  },
  'metrics-cert-name': { type: 'string', default: 'tls.crt', help: 'the certificate in that folder' },
  'metrics-cert-key': { type: 'string', default: 'tls.key', help: 'the key in that folder' },
  'webhook-host': { type: 'string', help: 'where webhooks are served, if not on every interface' },
  'webhook-port': {
    type: 'string',
    default: '9443',
    help: 'the port of the webhooks; ENABLE_WEBHOOKS=false serves none',
  },
  'webhook-cert-path': {
    type: 'string',
    help: 'the folder of the webhook certificate, instead of a self-managed one',
  },
  'webhook-cert-name': { type: 'string', default: 'tls.crt', help: 'the certificate in that folder' },
  'webhook-cert-key': { type: 'string', default: 'tls.key', help: 'the key in that folder' },
  'webhook-shutdown-delay': {
    type: 'string',
    help: 'the milliseconds for which a stopping replica still serves webhooks, if not 5000',
  },
  help: { type: 'boolean', short: 'h', help: 'show this' },
} as const;

/**
 * Reads controller-runtime's flags. For `--help` or a bad flag it throws a `FlagsError`.
 *
 * @example
 * await new Manager(optionsFromFlags({ name: 'my-operator' })).add(new WebsiteReconciler()).run();
 */
export function optionsFromFlags({ name, args = process.argv.slice(2) }: FlagOptions): ManagerOptions {
  const values = parse(args);
  const certificate = (prefix: 'metrics' | 'webhook'): ManagerOptions['metricsCertificate'] => {
    const directory = values[`${prefix}-cert-path`];
    return directory
      ? { directory, cert: values[`${prefix}-cert-name`], key: values[`${prefix}-cert-key`] }
      : undefined;
  };
  const { 'webhook-host': host = '', 'webhook-shutdown-delay': delay } = values;
  return withoutUndefined<ManagerOptions>({
    kubeconfig: values.kubeconfig || undefined,
    leaderElection: values['leader-elect'] ? { name } : undefined,
    healthProbeBindAddress: values['health-probe-bind-address'],
    inspectorBindAddress: values['inspector-bind-address'],
    metricsBindAddress: values['metrics-bind-address'],
    metricsSecure: values['metrics-secure'],
    metricsCertificate: certificate('metrics'),
    webhooks: withoutUndefined({
      name,
      bindAddress: `${host.includes(':') ? `[${host}]` : host}:${values['webhook-port']}`,
      certificate: certificate('webhook'),
      shutdownDelay: delay ? Number(delay) : undefined,
      enabled: process.env.ENABLE_WEBHOOKS === 'false' ? false : undefined,
    }),
  });
}

/** So that spreading the result over other options leaves those alone. */
function withoutUndefined<T extends object>(options: T): Partial<T> {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;
}

type Values = ReturnType<typeof parseArgs<{ options: typeof flags; allowNegative: true }>>['values'];

function parse(args: readonly string[]): Values {
  let problem = '';
  try {
    const { values } = parseArgs({ args: args.map(fromGoBoolean), options: flags, allowNegative: true });
    if (!values.help) return values;
  } catch (error) {
    problem = `${toError(error).message}\n`;
  }
  const lines = Object.entries(flags).map(
    ([flag, spec]) =>
      `  --${flag.padEnd(28)}${spec.help}${'default' in spec ? ` (default: ${spec.default})` : ''}`,
  );
  throw new FlagsError(`${problem}Flags:\n${lines.join('\n')}`, problem ? 2 : 0);
}

/** Manifests written for Go say `--leader-elect=true`. */
function fromGoBoolean(arg: string): string {
  const [, flag = '', value] = /^--([a-z-]+)=(true|false)$/.exec(arg) ?? [];
  const isBoolean = Object.entries(flags).some(([known, { type }]) => known === flag && type === 'boolean');
  return isBoolean ? `--${value === 'false' ? 'no-' : ''}${flag}` : arg;
}

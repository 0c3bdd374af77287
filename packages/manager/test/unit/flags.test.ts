import assert from 'node:assert/strict';
import { optionsFromFlags, parseFlags } from '../../src/index.js';

describe('optionsFromFlags', () => {
  const optionsOf = (...args: string[]) => optionsFromFlags({ name: 'shop', args });
  const webhooks = { name: 'shop', bindAddress: ':9443' };

  it('gives probes and a place for webhooks by default, and no key that would hide another option', () => {
    assert.deepEqual(optionsOf(), { healthProbeBindAddress: ':8081', metricsBindAddress: '0', webhooks });
  });

  it('reads each flag, with a space or an equals sign', () => {
    const line =
      '--kubeconfig a.yaml --leader-elect --health-probe-bind-address=0 --metrics-bind-address :8443 --metrics-secure --metrics-cert-path=certs --metrics-cert-key=k.pem --inspector-bind-address=:8082';
    assert.deepEqual(optionsOf(...line.split(' ')), {
      kubeconfig: 'a.yaml',
      leaderElection: { name: 'shop' },
      healthProbeBindAddress: '0',
      metricsBindAddress: ':8443',
      inspectorBindAddress: ':8082',
      metricsSecure: true,
      metricsCertificate: { directory: 'certs', cert: 'tls.crt', key: 'k.pem' },
      webhooks,
    });
  });

  it('reads the webhook flags', () => {
    const line =
      '--webhook-host=::1 --webhook-port 443 --webhook-cert-path=certs --webhook-cert-name=c.pem --webhook-shutdown-delay=0';
    assert.deepEqual(optionsOf(...line.split(' ')).webhooks, {
      name: 'shop',
      bindAddress: '[::1]:443',
      certificate: { directory: 'certs', cert: 'c.pem', key: 'tls.key' },
      shutdownDelay: 0,
    });
  });

  it('turns webhooks off for ENABLE_WEBHOOKS=false', () => {
    process.env.ENABLE_WEBHOOKS = 'false';
    try {
      assert.deepEqual(optionsOf().webhooks, { ...webhooks, enabled: false });
    } finally {
      delete process.env.ENABLE_WEBHOOKS;
    }
  });

  it("takes Go's booleans, and lets the last win", () => {
    assert.deepEqual(optionsOf('--leader-elect=true').leaderElection, { name: 'shop' });
    assert.equal(optionsOf('--leader-elect', '--leader-elect=false').leaderElection, undefined);
    assert.equal(optionsOf('--metrics-secure=false').metricsSecure, false);
    assert.equal(optionsOf('--kubeconfig=true').kubeconfig, 'true');
  });

  it("accepts all of kubebuilder's arguments, also with one dash", () => {
    const line =
      '-leader-elect=1 --enable-http2=False --zap-encoder=json --zap-stacktrace-level error -zap-time-encoding=iso8601';
    assert.deepEqual(optionsOf(...line.split(' ')), optionsOf('--leader-elect'));
  });

  it('reads the log level and the namespaces', () => {
    const lines = [
      '--log-level=WARN --zap-log-level=debug',
      '--zap-log-level=1',
      '--zap-log-level=5',
      '--zap-log-level=panic',
      '--zap-devel',
    ];
    assert.deepEqual(
      lines.map((line) => optionsOf(...line.split(' ')).logLevel),
      ['warn', 'debug', 'trace', 'fatal', 'debug'],
    );
    assert.deepEqual(optionsOf('--namespaces=a, b').watchNamespaces, ['a', 'b']);
    assert.deepEqual(optionsOf('--namespaces='), optionsOf());
    for (const bad of ['--log-level=loud', '--namespaces=a,,b'])
      assert.throws(() => optionsOf(bad), {
        name: 'FlagsError',
        exitCode: 2,
        message: new RegExp(`^${bad.split('=')[0]!} is `),
      });
  });

  it("reads the operator's own flags, which win over Keelson's", () => {
    const flags = {
      region: { type: 'string', default: 'eu', help: 'where it is' },
      prune: { type: 'boolean', help: 'a' },
      namespaces: { type: 'string', help: 'b' },
    } as const;
    const { options, values } = parseFlags({ name: 'shop', args: ['--prune=true', '--namespaces=*'], flags });
    assert.deepEqual([options, values], [optionsOf(), { prune: true, namespaces: '*', region: 'eu' }]);
    assert.throws(
      () => parseFlags({ name: 'shop', args: ['-h'], flags }),
      /--region +where it is \(default: eu\)/,
    );
  });

  it('lists the flags for --help, which is no failure', () => {
    assert.throws(() => optionsOf('--help'), {
      name: 'FlagsError',
      exitCode: 0,
      message: /^Flags:\n.*--kubeconfig/,
    });
  });

  for (const bad of ['--leader-election', '--kubeconfig', '--leader-elect=maybe', 'stray']) {
    it(`refuses ${bad}, and lists the flags`, () => {
      const message = new RegExp(`'${bad.split('=')[0]!}[^]*\\nFlags:\\n`);
      assert.throws(() => optionsOf(bad), { name: 'FlagsError', exitCode: 2, message });
    });
  }
});

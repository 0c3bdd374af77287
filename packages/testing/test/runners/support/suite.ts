// Three tests for any runner. Each has the operator log a marker, and only the first passes.
import assert from 'node:assert/strict';
import { Namespace } from '@keelson/resource/kinds';
import { shareEnvironment } from '../../../src/index.js';

type Body = () => Promise<void>;

interface Runner {
  describe: (title: string, body: () => void) => unknown;
  beforeEach: (body: Body) => unknown;
  it: (title: string, body: Body) => unknown;
}

export const shared = shareEnvironment();

async function logMarker(marker: string): Promise<void> {
  const { env, namespace } = shared;
  await env.client.get(Namespace, { name: namespace });
  console.log(`namespace: ${namespace}`);
  env.log.error(`marker-${marker}`);
}

export function describeSuite({ describe, beforeEach, it }: Runner): void {
  describe('tests', () => {
    it('passes', () => logMarker('passing'));
    it('fails', () => logMarker('failing').then(() => assert.fail('on purpose')));
  });
  describe('a hook', () => {
    beforeEach(() => logMarker('hook').then(() => assert.fail('on purpose')));
    it('never runs', () => logMarker('unreached'));
  });
}

import assert from 'node:assert/strict';
import {
  isConflict,
  isInvalid,
  retryOnConflict,
  strategicMergeFrom,
  strategicMergePatch,
  SubResourceNotFoundError,
} from '@keelson/client';
import { isConditionTrue } from '@keelson/resource';
import { CertificateSigningRequest, Namespace, Pod, SelfSubjectReview } from '@keelson/resource/kinds';
import { eventually } from '../../src/index.js';
import {
  account,
  afterTest,
  client,
  connectAsAccount,
  namespace,
  useEnvironment,
} from './support/environment.js';
import { createNode, createPod } from './support/objects.js';

const signingRequest = `-----BEGIN CERTIFICATE REQUEST-----
MIHJMHECAQAwDzENMAsGA1UEAwwEdGVzdDBZMBMGByqGSM49AgEGCCqGSM49AwEH
A0IABK4E0mr/iwfkLeu7K8TM6v6cJvri55dzlZ8WZ9C3o4dzhn2laDEucpkrYrZL
qidFSRUkfy0sUJKJo847w+E+JW+gADAKBggqhkjOPQQDAgNIADBFAiA33pX3cnI6
t1bQoiY/Qmz95UDx09RAjxL0eE1xd1c7SgIhAOdJAuopkk1UEC/d7D74YtfTtN1u
vxQb9IMj4m5JbRmn
-----END CERTIFICATE REQUEST-----`;

describe('subresources', () => {
  useEnvironment();

  it('binding assigns a pod to a node, once', async () => {
    const [pod, node] = [await createPod(), await createNode()];
    const bind = (dryRun?: boolean) =>
      client.subResource('binding').create(pod, { target: { name: node.metadata.name } }, { dryRun });
    await bind(true);
    assert.equal((await bind()).status, 'Success');
    assert.equal((await client.get(Pod, pod.metadata)).spec.nodeName, node.metadata.name);
    await assert.rejects(bind(), isConflict);
  });

  it('binding spares a successor of the same name', async () => {
    const gone = await createPod();
    await client.delete(gone);
    await createPod();
    await assert.rejects(client.subResource('binding').create(gone, { target: { name: 'a' } }), isConflict);
  });

  it('token signs in as the account, for the time that was asked for', async () => {
    const review = await (await connectAsAccount()).create(SelfSubjectReview.make({ metadata: {} }));
    assert.equal(review.status?.userInfo?.username, `system:serviceaccount:${namespace}:runner`);

    const { status } = await client
      .subResource('token')
      .create(account, { spec: { expirationSeconds: 600 } });
    const claims = Buffer.from(status.token.split('.')[1]!, 'base64url').toString();
    const { exp, iat } = JSON.parse(claims) as { exp: number; iat: number };
    assert.equal(exp - iat, 600);
  });

  describe('approval', () => {
    const status = { conditions: [{ type: 'Approved', status: 'True', reason: 'Test' }] };
    const approval = () => client.subResource('approval');
    const ways: Record<string, (request: CertificateSigningRequest) => Promise<unknown>> = {
      update: (request) => approval().update({ ...request, status }),
      patch: (request) => approval().patch(request, strategicMergePatch({ status })),
      apply: ({ apiVersion, kind, metadata: { name } }) =>
        approval().apply({ apiVersion, kind, metadata: { name }, status }),
    };
    for (const [verb, approve] of Object.entries(ways)) {
      it(`approves a signing request by ${verb}, which status cannot`, async () => {
        // No controller answers to this signer.
        const spec = {
          request: btoa(signingRequest),
          signerName: 'example.com/nobody',
          usages: ['client auth'],
        };
        const request = await client.create(
          CertificateSigningRequest.make({ metadata: { name: namespace }, spec }),
        );
        afterTest(() => client.delete(request));
        await assert.rejects(client.status().update({ ...request, status }), isInvalid);
        await approve(request);
        assert.ok(isConditionTrue(await approval().get(request), 'Approved'));
      });
    }
  });

  it('ephemeralcontainers adds containers, which the main endpoint cannot', async () => {
    const pod = await createPod();
    const debuggers = client.subResource('ephemeralcontainers');
    const named = (name: string) => ({ name, image: 'example.invalid/debug' });
    const changed = { ...pod, spec: { ...pod.spec, ephemeralContainers: [named('a')] } };
    await assert.rejects(client.update(changed), isInvalid);

    await debuggers.update(changed);
    await debuggers.patch(pod, strategicMergePatch({ spec: { ephemeralContainers: [named('b')] } }));
    const metadata = { namespace, name: pod.metadata.name };
    await debuggers.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      spec: { ephemeralContainers: [named('c')] },
    });
    const names = (await debuggers.get(pod)).spec.ephemeralContainers?.map(({ name }) => name);
    assert.deepEqual(names?.sort(), ['a', 'b', 'c']);
  });

  it('resize changes requests, which the main endpoint cannot (skipped without pods/resize)', async function () {
    const pod = await createPod();
    const resize = client.subResource('resize');
    await resize.get(pod).catch((error: unknown) => {
      if (error instanceof SubResourceNotFoundError) this.skip();
      throw error;
    });
    const withCpu = (from: Pod, cpu: string): Pod => {
      const containers = from.spec.containers.map((each) => ({ ...each, resources: { requests: { cpu } } }));
      return { ...from, spec: { ...from.spec, containers } };
    };
    const cpuOf = ({ spec }: Pod) => spec.containers[0]?.resources?.requests?.cpu;
    await assert.rejects(client.update(withCpu(pod, '200m')), isInvalid);

    const updated = await resize.update(withCpu(pod, '200m'));
    assert.equal(cpuOf(updated), '200m');
    assert.equal(cpuOf(await resize.patch(withCpu(updated, '300m'), strategicMergeFrom(updated))), '300m');
    const spec = { containers: [{ name: 'app', resources: { requests: { cpu: '400m' } } }] };
    await resize.apply(
      { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: 'a' }, spec },
      { force: true },
    );
    assert.equal(cpuOf(await client.get(Pod, pod.metadata)), '400m');
  });

  it('finalize lets a terminating namespace go', async () => {
    const key = { name: `${namespace}-held` };
    await client.delete(
      await client.create(Namespace.make({ metadata: key, spec: { finalizers: ['example.com/hold'] } })),
    );
    await retryOnConflict(async () => {
      const held = await client.get(Namespace, key);
      assert.equal(held.status?.phase, 'Terminating');
      await client.subResource('finalize').update({ ...held, spec: { finalizers: [] } });
    });
    await eventually(async () => assert.equal(await client.find(Namespace, key), undefined));
  });

  it('log is empty for a pod that has not been scheduled', async () => {
    assert.equal(await client.logs((await createPod()).metadata), '');
  });
});

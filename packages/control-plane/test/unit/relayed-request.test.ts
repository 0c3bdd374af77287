import assert from 'node:assert/strict';
import { describeRequest } from '../../src/relay/relayed-request.js';

describe('describeRequest', () => {
  // verb, group, resource, subresource, namespace, name
  const cases = {
    'GET /version': 'other,,,,,',
    'GET /api/v1': 'other,,,,,',
    'GET /apis/apps/v1': 'other,,,,,',
    'GET /openapi/v3/apis/apps/v1': 'other,,,,,',
    'GET /api/v1/pods?watch=false': 'list,,pods,,,',
    'GET /api/v1/pods?watch=1&fieldSelector=metadata.name%3Da': 'watch,,pods,,,a',
    'GET /api/v1/namespaces/n': 'get,,namespaces,,,n',
    'PUT /api/v1/namespaces/n/finalize': 'update,,namespaces,finalize,,n',
    'PATCH /apis/apps/v1/namespaces/n/deployments/a/scale': 'patch,apps,deployments,scale,n,a',
    'POST /api/v1/namespaces/n/pods': 'create,,pods,,n,from-body',
    'POST /api/v1/namespaces/n/pods/a/eviction': 'create,,pods,eviction,n,a',
    'DELETE /api/v1/namespaces/n/pods': 'deletecollection,,pods,,n,',
    'DELETE /apis/x.io/v1/roles/system%3Aa': 'delete,x.io,roles,,,system:a',
  };

  for (const [line, expected] of Object.entries(cases)) {
    it(`reads ${line}`, () => {
      const [method, url] = line.split(' ');
      const request = describeRequest({ method, url, headers: {} }, '{"metadata":{"name":"from-body"}}');
      const { verb, group, resource, subResource, namespace, name } = request;
      assert.equal([verb, group, resource, subResource, namespace, name].join(), expected);
    });
  }

  it('tells an apply from other patches', () => {
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    assert.equal(describeRequest({ method: 'PATCH', url: '/api/v1/nodes/a', headers }, '').verb, 'apply');
  });
});

import type { Logger } from '@keelson/client';
import {
  convertObject,
  describeObject,
  getField,
  isJsonObject,
  isSameGroupKind,
  type KubeObject,
  type Resource,
} from '@keelson/resource';
import { toError } from '@keelson/timing';
import { LargeIntegers } from './numbers/large-integers.js';
import { BadReviewError } from './server/read-body.js';
import type { ReviewHandler } from './server/reviews.js';

export function conversionHandler(resources: readonly Resource[], log: Logger): ReviewHandler {
  const convert = (object: KubeObject, apiVersion: string): KubeObject => {
    const resource = resources.find((each) => isSameGroupKind(each, object));
    if (!resource)
      throw new Error(`This operator converts no ${object.kind}. Add its ConversionWebhook to the manager.`);
    return convertObject(resource, object, apiVersion);
  };
  // Each object has a table of its own, so that its result does not depend on the others in a list.
  const convertExactly = (object: KubeObject, apiVersion: string): object => {
    const subject = `convert ${describeObject(object)} from ${object.apiVersion} to ${apiVersion}`;
    const integers = new LargeIntegers(object, subject);
    return integers.restore(convert(integers.toNumbers(object), apiVersion));
  };
  const answer: ReviewHandler['answer'] = (request, _signal, span, exact) => {
    const { objects, desiredAPIVersion } = exact ?? request;
    if (typeof desiredAPIVersion !== 'string' || !Array.isArray(objects) || !objects.every(isKubeObject)) {
      throw new BadReviewError('request needs desiredAPIVersion and a list of objects');
    }
    try {
      return Promise.resolve({
        convertedObjects: objects.map((object) =>
          (exact ? convertExactly : convert)(object, desiredAPIVersion),
        ),
        result: { status: 'Success' },
      });
    } catch (err) {
      span?.fail(err);
      log.error({ err, ...span?.fields }, 'Conversion error');
      return Promise.resolve({ result: { status: 'Failure', message: toError(err).message } });
    }
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'ConversionReview',
    timeout: 30_000,
    returnsObjects: true,
    answer,
  };
}

function isKubeObject(value: unknown): value is KubeObject {
  return (
    typeof getField(value, 'apiVersion') === 'string' &&
    typeof getField(value, 'kind') === 'string' &&
    isJsonObject(getField(value, 'metadata'))
  );
}

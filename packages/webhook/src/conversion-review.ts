import { toError, type Logger } from '@keelson/client';
import {
  convertObject,
  getField,
  isJsonObject,
  isSameGroupKind,
  type KubeObject,
  type Resource,
} from '@keelson/resource';
import { BadReviewError, type ReviewHandler } from './server/reviews.js';

export function conversionHandler(resources: readonly Resource[], log: Logger): ReviewHandler {
  const convert = (object: KubeObject, apiVersion: string): KubeObject => {
    const resource = resources.find((each) => isSameGroupKind(each, object));
    if (!resource)
      throw new Error(`This operator converts no ${object.kind}. Add its ConversionWebhook to the manager.`);
    return convertObject(resource, object, apiVersion);
  };
  const answer: ReviewHandler['answer'] = ({ objects, desiredAPIVersion }, _signal, span) => {
    if (typeof desiredAPIVersion !== 'string' || !Array.isArray(objects) || !objects.every(isKubeObject)) {
      throw new BadReviewError('request needs desiredAPIVersion and a list of objects');
    }
    try {
      return Promise.resolve({
        convertedObjects: objects.map((object) => convert(object, desiredAPIVersion)),
        result: { status: 'Success' },
      });
    } catch (err) {
      span?.fail(err);
      log.error({ err, ...span?.fields }, 'Conversion error');
      return Promise.resolve({ result: { status: 'Failure', message: toError(err).message } });
    }
  };
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', timeout: 30_000, answer };
}

function isKubeObject(value: unknown): value is KubeObject {
  return (
    typeof getField(value, 'apiVersion') === 'string' &&
    typeof getField(value, 'kind') === 'string' &&
    isJsonObject(getField(value, 'metadata'))
  );
}

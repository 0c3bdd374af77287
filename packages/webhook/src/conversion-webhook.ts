import { isResource, needsConversion, type Resource } from '@keelson/resource';

/**
 * Serves the conversions of a resource that has several versions, at `/convert`.
 *
 * @example
 * manager.add(new ConversionWebhook(CronJob));
 */
export class ConversionWebhook {
  readonly resource: Resource;

  constructor(resource: Resource) {
    if (!isResource(resource) || !needsConversion(resource)) {
      throw new TypeError(
        'ConversionWebhook needs a resource with several versions and their converters. Pass the combined one.',
      );
    }
    this.resource = resource;
  }
}

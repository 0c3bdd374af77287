import type { Widget } from './widget.js';

export function dataOf({ spec }: Widget): Record<string, string> {
  return { message: spec.message, revision: String(spec.revision) };
}

export function statusOf({ metadata, spec }: Widget): { revision: number; configMap: string } {
  return { revision: spec.revision, configMap: metadata.name };
}

export function hasData(child: { data?: Record<string, string> | undefined }, { spec }: Widget): boolean {
  return child.data?.message === spec.message && child.data.revision === String(spec.revision);
}

export function hasStatus({ metadata, spec, status }: Widget): boolean {
  return status?.revision === spec.revision && status.configMap === metadata.name;
}

/** Widgets are created at revision 1. */
export function hasFreshEdit(widget: Widget): boolean {
  return widget.spec.revision > 1 && !hasStatus(widget);
}

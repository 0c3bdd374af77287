import type { StoredReport } from '@keelson/controller';
import { formatKey } from '@keelson/resource';
import { html, type Content } from './html.js';
import { badge, note, relativeTime, table } from './parts.js';

/** The conditions and the dependents on an object's page. */
export function storedSections({
  conditions,
  conditionCount,
  dependents,
  dependentCount,
}: StoredReport): Content {
  const conditionRows = conditions.map(
    ({ type, status, reason, message, lastTransitionTime, isOutdated }) => [
      type,
      [status, isOutdated && html` <span class="note">for an earlier generation</span>`],
      reason,
      !Number.isNaN(Date.parse(lastTransitionTime)) && relativeTime(lastTransitionTime),
      message && html`<span class="message">${message}</span>`,
    ],
  );
  const dependentRows = dependents.map(({ kind, readiness, ...key }) => [
    `${kind} ${formatKey(key)}`,
    readiness
      ? badge(readiness.status)
      : html`<span class="note">unknown, as only a part of it is cached</span>`,
    readiness && readiness.status !== 'Current' && html`<span class="message">${readiness.message}</span>`,
  ]);
  return [
    section('Conditions', ['Type', 'Status', 'Reason', 'Since', 'Message'], conditionRows, conditionCount),
    section('Dependents', ['Dependent', 'Readiness', 'Why'], dependentRows, dependentCount),
  ];
}

function section(title: string, headings: string[], rows: Content[][], count: number): Content {
  return (
    count > 0 &&
    html`<section aria-label="${title}">
      <h2>${title}</h2>
      ${table(headings, rows)} ${count > rows.length && note(`And ${count - rows.length} more.`)}
    </section>`
  );
}

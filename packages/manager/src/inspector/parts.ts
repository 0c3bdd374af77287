import type { ProblemReport, TriggerReport } from '@keelson/controller';
import { formatKey, type ObjectKey } from '@keelson/resource';
import { html, type Content, type Html } from './html.js';
import { searchStates, type Search } from './object-list.js';
import type { Outage } from './outage.js';

const tones = {
  good: ['working', 'watching', 'success', 'requeue_after', 'created', 'changed', 'Current'],
  bad: ['failing', 'error', 'terminal_error', 'failed', 'refused', 'broken', 'Failed'],
  wary: ['looping', 'fighting', 'overdue', 'waiting', 'requeue', 'InProgress', 'Terminating'],
};

const occasions = {
  resync: 'Periodic resync',
  retry: 'Retry',
  requeue_after: 'Its requeueAfter was due',
  source: 'A source in "watches"',
};

interface Heading {
  title: string;
  jsonUrl: string;
  outage: Outage | undefined;
}

export function layout({ title, jsonUrl, outage }: Heading, main: Content): Html {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title} · Keelson</title>
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="inspector.css" />
        <script type="module" src="inspector.js"></script>
      </head>
      <body>
        <header>
          <a class="home" href="./">Keelson inspector</a>
          <span><span id="status" role="status"></span> <span id="age"></span></span>
          <button id="pause" type="button" hidden>Pause</button>
          <a href="objects">All objects</a>
          <a href="${jsonUrl}">JSON</a>
        </header>
        <main>${outage && banner(outage)}${main}</main>
      </body>
    </html>`;
}

function banner({ since, message, failing, informerCount }: Outage): Html {
  const subject =
    failing === informerCount
      ? 'The operator cannot watch the API server.'
      : `The operator cannot watch everything: ${failing} of ${informerCount} informers fail.`;
  return html`<aside id="outage">
    <strong role="alert">${subject}</strong> It began ${relativeTime(since)}. Changes since then may be
    missing here, and are not reconciled. <span class="message">${message}</span>
  </aside>`;
}

export function finder({ name = '', state }: Partial<Search> = {}): Html {
  return html`<form action="objects" role="search">
    <input
      name="name"
      value="${name}"
      aria-label="Name"
      placeholder="Any part of a name"
      spellcheck="false"
    />
    <select name="state" aria-label="State">
      <option value="">any state</option>
      ${searchStates.map((each) => html`<option ${each === state && 'selected'}>${each}</option>`)}
    </select>
    <button>Find</button>
  </form>`;
}

/** On a narrow screen each row becomes a list, with `data-heading` before each cell. */
export function table(headings: string[], rows: Content[][]): Html {
  return html`<div class="table">
    <table>
      <thead>
        <tr>
          ${headings.map((heading) => html`<th scope="col">${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (cells) =>
            html`<tr>
              ${cells.map((cell, at) => html`<td data-heading="${headings[at]}"><div>${cell}</div></td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

export function note(text: Content): Html {
  return html`<p class="note">${text}</p>`;
}

export function badge(word: string): Html {
  const [tone = 'plain'] = Object.entries(tones).find(([, words]) => words.includes(word)) ?? [];
  return html`<span class="badge ${tone}">${word.replace('_', ' ')}</span>`;
}

export function objectQuery(controller: string, key: ObjectKey): string {
  return `?${new URLSearchParams({ controller, key: formatKey(key) }).toString()}`;
}

export function objectLink(controller: string, key: ObjectKey): Html {
  return html`<a href="object${objectQuery(controller, key)}">${formatKey(key)}</a>`;
}

export function searchQuery({ page = 1, ...rest }: Partial<Search>): string {
  const given = Object.entries({ ...rest, page: page > 1 ? String(page) : '' }).filter(([, value]) => value);
  return `?${new URLSearchParams(given).toString()}`;
}

export function changes({
  fields = [],
  fieldCount = 0,
}: Pick<TriggerReport, 'fields' | 'fieldCount'>): Content {
  const more = fieldCount > fields.length && ` and ${fieldCount - fields.length} more`;
  return fields.length > 0 && html`: <code>${fields.join(', ')}</code>${more}`;
}

export function duration(milliseconds: number): string {
  const [amount, unit] = inUnits(milliseconds);
  return `${amount}\u00a0${unit}`;
}

function inUnits(milliseconds: number): [number | string, string] {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return [Math.round(milliseconds) || '<1', 'ms'];
  if (seconds < 120) return [seconds.toFixed(seconds < 10 ? 1 : 0), 's'];
  return seconds < 7200 ? [Math.round(seconds / 60), 'min'] : [Math.round(seconds / 3600), 'h'];
}

/** By the operator's clock, which a browser's need not agree with. */
export function relativeTime(time: string): Html {
  const ahead = Date.parse(time) - Date.now();
  const span = duration(Math.abs(ahead)).replace(/\.\d/, '');
  const text = Math.abs(ahead) < 1000 ? 'now' : ahead > 0 ? `in ${span}` : `${span} ago`;
  return html`<time datetime="${time}" title="${time}">${text}</time>`;
}

export function nextRetry({ type, nextAt }: ProblemReport): Content {
  if (nextAt === undefined) return type === 'failing' && 'when it changes';
  return Date.parse(nextAt) > Date.now() ? relativeTime(nextAt) : 'now';
}

export function trigger(report: TriggerReport): Html {
  const { type, object, isOwnWrite } = report;
  if (!object) return html`${occasions[type as keyof typeof occasions]}`;
  const happened = type === 'existing' ? 'was found at start-up or takeover' : `was ${type}`;
  return html`${object.kind} ${formatKey(object)} ${happened}${changes(report)}
  ${isOwnWrite && badge('own write')}`;
}

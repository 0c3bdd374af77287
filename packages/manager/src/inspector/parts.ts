import type { ProblemReport, TriggerReport } from '@keelson/controller';
import { formatKey, type ObjectKey } from '@keelson/resource';
import { html, type Content, type Html } from './html.js';

const tones = {
  good: ['working', 'watching', 'success', 'requeue_after', 'sent'],
  bad: ['failing', 'error', 'terminal_error', 'failed', 'refused', 'broken'],
  wary: ['looping', 'fighting', 'overdue', 'waiting', 'requeue'],
};

const occasions = {
  resync: 'Periodic resync',
  retry: 'Retry',
  requeue_after: 'Its requeueAfter was due',
  source: 'A source in "watches"',
};

export function layout(title: string, jsonUrl: string, main: Content): Html {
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
          <span id="status" role="status"></span>
          <button id="pause" type="button" hidden>Pause</button>
          <a href="${jsonUrl}">JSON</a>
        </header>
        <main>${main}</main>
      </body>
    </html>`;
}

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
              ${cells.map((cell) => html`<td>${cell}</td>`)}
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

export function trigger({ type, object, fields = [], isOwnWrite }: TriggerReport): Html {
  if (!object) return html`${occasions[type as keyof typeof occasions]}`;
  const happened = type === 'existing' ? 'was found at start-up or takeover' : `was ${type}`;
  const changes = fields.length > 0 && html`: <code>${fields.join(', ')}</code>`;
  return html`${object.kind} ${formatKey(object)} ${happened}${changes} ${isOwnWrite && badge('own write')}`;
}

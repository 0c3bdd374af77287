import type {
  ErrorReport,
  ObjectReport,
  ProblemReport,
  ReconcileReport,
  WriteReport,
} from '@keelson/controller';
import { formatKey } from '@keelson/resource';
import { html, type Content, type Html } from './html.js';
import { badge, duration, layout, nextRetry, note, objectQuery, relativeTime, trigger } from './parts.js';

export function objectPage(report: ObjectReport): Html {
  const { controller, kind, problems, queued, reconciles } = report;
  const title = `${kind} ${formatKey(report)}`;
  const main = html`<h1>${title} <span class="note">by the ${controller} controller</span></h1>
    <section aria-label="Now">
      ${problems.map((each) => problem(each, reconciles.length > 0))}
      ${queued.length > 0 && html`<p>${badge('queued')} ${queued.slice(0, 1).map(trigger)}</p>`}
      ${problems.length + queued.length === 0 && atRest(reconciles[0])}
    </section>
    <section aria-label="Reconciles">${reconciles.map(reconcile)}</section>`;
  return layout(title, `api/object${objectQuery(controller, report)}`, main);
}

function problem(report: ProblemReport, hasHistory: boolean): Html {
  const { type, since, failures, message } = report;
  return html`<p>
    ${badge(type)} since ${relativeTime(since)}.
    ${failures === undefined ? message : html`Failures in a row: ${failures}. Next retry: ${nextRetry(report)}.`}
    ${failures !== undefined && !hasHistory && html`<span class="message">${message}</span>`}
  </p>`;
}

function atRest(last: ReconcileReport | undefined): Html {
  if (!last) {
    return note(
      'This replica remembers no reconcile of it. Check the namespace and name, the predicates and the scope of the cache, and which replica holds it.',
    );
  }
  if (last.result === 'running') return note('It is being reconciled.');
  const isAhead = last.nextAt !== undefined && Date.parse(last.nextAt) > Date.now();
  return note([
    'Nothing is wrong or queued.',
    isAhead && html` It runs again ${relativeTime(last.nextAt ?? '')}.`,
  ]);
}

function reconcile(report: ReconcileReport): Html {
  const { reconcileID, traceID, method, result, startedAt, error, triggers, writes } = report;
  const fact = (term: string, content: Content): Html =>
    html`<dt>${term}</dt>
      <dd>${content}</dd>`;
  return html`<article id="${reconcileID}">
    <h2>
      ${badge(result)} ${method ? html`<code>${method}()</code>` : result === 'success' && 'Nothing to call,'}
      ${relativeTime(startedAt)}
      <span class="note"
        >took ${duration(report.duration)}, after ${duration(report.waited)} in the queue</span
      >
    </h2>
    <dl>
      ${fact('Trigger', list(triggers.map(trigger), report.triggerCount))}
      ${fact('Writes', writes.length > 0 ? list(writes.map(write), report.writeCount) : 'None')}
      ${error && fact('Error', failure(error))}
      ${fact('In the log', html`<code class="note">reconcileID ${reconcileID}${traceID && `, trace_id ${traceID}`}</code>`)}
    </dl>
  </article>`;
}

function list(items: Html[], count: number): Html {
  const more = count > items.length && html`<li class="note">and ${count - items.length} more</li>`;
  return html`<ul>
    ${items.map((item) => html`<li>${item}</li>`)}${more}
  </ul>`;
}

function write({
  verb,
  kind,
  namespace,
  name,
  subResource,
  cluster,
  outcome,
  code,
  duration: took,
}: WriteReport): Html {
  const target =
    name === undefined
      ? `${kind} in ${namespace ?? 'the cluster'}`
      : `${kind} ${formatKey({ namespace, name })}`;
  const detail =
    outcome === 'skipped'
      ? 'the same as the last apply'
      : [code && `HTTP ${code}`, took && duration(took)].filter(Boolean).join(', ');
  return html`${badge(outcome)} ${verb}
    ${subResource && `${subResource} of `}${target}${cluster && ` in ${cluster}`}
    <span class="note">${detail}</span>`;
}

function failure({ name, message, stack }: ErrorReport): Html {
  return html`<span class="message">${name}: ${message}</span> ${
      stack.length > 0 &&
      html`<details>
        <summary>Stack</summary>
        <pre>${stack.join('\n')}</pre>
      </details>`
    }`;
}

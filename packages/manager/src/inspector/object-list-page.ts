import { html, type Content, type Html } from './html.js';
import { pageSize, type ObjectList } from './object-list.js';
import {
  badge,
  finder,
  layout,
  nextRetry,
  note,
  objectLink,
  relativeTime,
  searchQuery,
  table,
} from './parts.js';

export function objectListPage(list: ObjectList): Html {
  const { outage, search, objects } = list;
  const rows = objects.map(({ controller, state, problem, startedAt, ...key }) => [
    objectLink(controller, key),
    controller,
    badge(state),
    startedAt && relativeTime(startedAt),
    problem && html`<span class="message">${problem.message}</span>`,
    problem && nextRetry(problem),
  ]);
  const main = html`<h1>Objects</h1>
    ${finder(search)} ${summary(list)}
    ${rows.length > 0 && table(['Object', 'Controller', 'State', 'Last reconcile', 'Why', 'Next retry'], rows)}`;
  return layout({ title: 'Objects', jsonUrl: `api/objects${searchQuery(search)}`, outage }, main);
}

function summary({ search, objects, objectCount }: ObjectList): Html {
  const { page, cause, controller } = search;
  const all = html`<a href="objects">Show all objects</a>`;
  if (objects.length === 0) return note(['No object in the cache of this replica matches. ', all]);
  const first = (page - 1) * pageSize + 1;
  const last = first + objects.length - 1;
  const turn = (to: number, text: string): Content =>
    html` <a href="objects${searchQuery({ ...search, page: to })}">${text}</a>`;
  return note([
    `${first} to ${last} of ${objectCount}`,
    controller && ` of the ${controller} controller`,
    cause && ', with one cause',
    '.',
    page > 1 && turn(page - 1, 'Previous page'),
    last < objectCount && turn(page + 1, 'Next page'),
  ]);
}

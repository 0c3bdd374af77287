/**
 * Fetches the page again each second, and changes only the nodes that differ, so that focus, a selection and
 * an open stack stay. A string, since operators are bundled and a file beside this one would be left behind.
 */
export const script = `
const status = document.querySelector('#status');
const pause = document.querySelector('#pause');
let isPaused = false;

function show(text, isLost = false) {
  if (status.textContent !== text) status.textContent = text;
  document.body.classList.toggle('lost', isLost);
}

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames())
    if (name !== 'open' && !fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  let current = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    if (current?.nodeName === child.nodeName && current.id === child.id) {
      update(current, child);
      current = current.nextSibling;
    } else {
      node.insertBefore(child, current);
    }
  }
  while (current?.nextSibling) current.nextSibling.remove();
  current?.remove();
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
    if (response.status === 404) return show('This controller is not running', true);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), 'text/html');
    if (isPaused) return;
    update(document.querySelector('main'), fresh.querySelector('main'));
    show('Live');
  } catch {
    if (!isPaused) show('The operator does not answer. Trying again', true);
  }
}

pause.hidden = false;
pause.addEventListener('click', () => {
  isPaused = !isPaused;
  pause.textContent = isPaused ? 'Resume' : 'Pause';
  show(isPaused ? 'Paused' : 'Live');
});
show('Live');
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  if (!isPaused && !document.hidden) await refresh();
}
`;

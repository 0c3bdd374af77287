/**
 * Makes `value` hold the very parts of `model` that equal its own and are in the same place, so that they are in memory
 * only once. Returns whether the two are equal as a whole. Neither may be changed afterwards.
 */
export function shareParts(value: unknown, model: unknown): boolean {
  if (value === model) return true;
  if (!isContainer(value) || !isContainer(model) || Array.isArray(value) !== Array.isArray(model))
    return false;
  const [names, modelsNames] = [Object.keys(value), Object.keys(model)];
  let isEqual = names.length === modelsNames.length;
  for (const [position, name] of names.entries()) {
    const isShared = Object.hasOwn(model, name) && shareParts(value[name], model[name]);
    if (isShared) value[name] = model[name];
    // The order counts too, as a reconciler may hash what it reads.
    isEqual &&= isShared && name === modelsNames[position];
  }
  return isEqual;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

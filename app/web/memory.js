// What a page wants to find again after the person has been elsewhere.

/** @type {Map<string, unknown>} */
const memory = new Map();

/** @template T @param {View} view @param {() => T} make the first time @returns {T} */
export function remembered({ name, page, person, roles }, make) {
  const id = JSON.stringify([name, page, person, roles]);
  if (!memory.has(id)) memory.set(id, make());
  return /** @type {T} */ (memory.get(id));
}

/** The next person at this tab is not to see it. @returns {void} */
export function forgetAll() {
  memory.clear();
}

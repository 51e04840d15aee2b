// An address is #/RECONCILIATION/PAGE?PARAMETERS.

/** @typedef {Record<string, string> | string[][]} Query */

/** Leaves empty values out. @param {Query} query @returns {string} */
export function search(query) {
  const text = (Array.isArray(query) ? query : Object.entries(query))
    .filter(([, value]) => value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  return text && `?${text}`;
}

/** @param {string} name @param {string} page @param {Query} [query] @returns {string} */
export function address(name, page, query = {}) {
  return `#/${name}/${page}${search(query)}`;
}

/** @returns {{name: string, page: string, params: URLSearchParams}} */
export function place() {
  const [, name = "", page = "", query = ""] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { name, page: page || "overview", params: new URLSearchParams(query) };
}

/**
 * Changes the parameters without opening the page anew.
 * @param {View} view @param {Query} query
 * @param {"pushState" | "replaceState"} [how] Back undoes a pushState @returns {void}
 */
export function setParams(view, query, how = "replaceState") {
  if (view.signal.aborted) return;
  view.params = new URLSearchParams(search(query));
  const wanted = address(view.name, view.page, query);
  if (wanted !== location.hash) history[how](null, "", wanted);
}

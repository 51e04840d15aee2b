// Numbers, money, times and keys as text. Amounts stay strings, so none is ever rounded.

/** @param {number} number @returns {string} */
export function count(number) {
  return number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });
}

/** @param {number} number @param {string} noun @returns {string} */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {...(string | false | null | undefined)} parts @returns {string} */
export function sentences(...parts) {
  return parts.filter(Boolean).join(" ");
}

/** Rounds down, so that 100% means all. @param {number | null} share @returns {string} */
export function percent(share) {
  return share === null ? "–" : `${Math.floor(share * 10000 + 1e-7) / 100}%`;
}

/** @param {string | null} amount @param {string | null} currency @returns {string} */
export function money(amount, currency) {
  if (amount === null) return "–";
  const grouped = amount.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
  return currency ? `${grouped} ${currency}` : grouped;
}

/** @param {number} seconds @returns {string} */
export function span(seconds) {
  const whole = Math.floor(seconds);
  if (seconds < 1) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 10) return `${Math.floor(seconds * 10) / 10} s`;
  if (seconds < 120) return `${whole} s`;
  if (seconds < 7200) return `${Math.floor(whole / 60)} min`;
  if (seconds < 172800) return `${Math.floor(whole / 3600)} h`;
  return `${Math.floor(whole / 86400)} days`;
}

/** @param {string} from @param {string | null} to now, if null @returns {string} */
export function between(from, to) {
  return span(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000);
}

/** Times are UTC, as in outcomes and logs. @param {string} time @returns {string} */
export function instant(time) {
  return `${time.slice(0, 10)} ${timeOfDay(time)}`;
}

/** @param {string} time @returns {string} */
export function timeOfDay(time) {
  return time.slice(11, 23).replace("Z", "");
}

/** @param {Date} time @returns {string} */
export function clockTime(time) {
  return `${time.toISOString().slice(11, 19)} UTC`;
}

/** @param {unknown} error @returns {string} */
export function errorText(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {Api.Key} key @returns {string} */
export function keyText(key) {
  return typeof key === "string" ? key : JSON.stringify(key);
}

/** No value may hold what marks a scope's start. @param {Api.Scope} scope @returns {string} */
export function scopeText(scope) {
  return `[${JSON.stringify(scope).slice(1).replaceAll("[", "\\u005b")}`;
}

/** A key with its scope, as the API takes it. @param {{key: Api.Key, scope?: Api.Scope}} keyed @returns {string} */
export function heldKey({ key, scope }) {
  return scope ? `${keyText(key)} in ${scopeText(scope)}` : keyText(key);
}

/**
 * A field cannot hold a line break, so a key may be typed as a JSON string with escapes.
 * @param {string} typed @returns {string}
 */
export function typedKey(typed) {
  const text = typed.trim();
  try {
    return /^".*\\.*"$/.test(text) ? String(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}

/** @param {Value | undefined} value @returns {string} */
export function valueText(value) {
  return Array.isArray(value) ? value.map(valueText).join(", ") : (value ?? "null");
}

/** @param {{stream?: string, sequence?: number, record?: number, origin?: string}} message @returns {string} */
export function messageName({ stream, sequence, record, origin }) {
  return `${origin ?? `${stream} #${sequence}`}${record ? `, record ${record}` : ""}`;
}

/** @param {string} base64 @returns {string} */
export function decodedText(base64) {
  return new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));
}

/** @param {{sources: Api.SourceStates}} state @returns {string[]} */
export function conflictingSources({ sources }) {
  return Object.keys(sources).filter((name) => sources[name].conflicts?.length);
}

/**
 * @param {string} status @param {string[]} missing @param {string[]} differing
 * @param {string[]} [conflicting] the sources, if they are known @returns {string}
 */
export function trouble(status, missing, differing, conflicting = []) {
  const fields = differing.filter((field) => field !== "deleted");
  return [
    status === "conflict" && `${conflicting.join(" and ") || "a source"} sent two different events`,
    missing.length > 0 && `nothing from ${missing.join(", ")}`,
    fields.length < differing.length && "only some sources deleted it",
    fields.length > 0 && `${fields.join(", ")} ${fields.length > 1 ? "differ" : "differs"}`,
  ]
    .filter(Boolean)
    .join("; ");
}

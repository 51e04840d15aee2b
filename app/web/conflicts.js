// A list of breaks does not say which source is in conflict, so each such key is asked for once.
import { get } from "./api.js";
import { conflictingSources, heldKey } from "./format.js";

/**
 * @param {View} view @param {() => void} learned called as each answer comes
 * @returns {{learn: (rows: Api.Break[]) => Promise<void>, of: (row: Api.Break) => string[]}}
 */
export function conflictsOf({ name, signal }, learned) {
  /** @type {Map<string, string[]>} by `seen`, so that a key which changes is asked for again */
  const known = new Map();
  let isAsking = false;
  return {
    of: (row) => known.get(row.seen) ?? [],
    async learn(rows) {
      if (isAsking) return;
      isAsking = true;
      for (const seen of known.keys())
        if (!rows.some((row) => row.seen === seen)) known.delete(seen);
      for (const row of rows) {
        if (row.status !== "conflict" || known.has(row.seen) || signal.aborted) continue;
        /** @type {Api.Explanation | null} */
        const explanation = await get(`${name}/explain`, { key: heldKey(row) }).catch(() => null);
        if (!explanation?.state) break;
        known.set(row.seen, conflictingSources(explanation.state));
        learned();
      }
      isAsking = false;
    },
  };
}

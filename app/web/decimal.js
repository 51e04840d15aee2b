// Amounts are strings such as "-12.50", so that none is ever rounded.

/** @param {string} amount @returns {number} */
function scaleOf(amount) {
  return (amount.split(".")[1] ?? "").length;
}

/** @param {string[]} added @param {string[]} [taken] @returns {string} with the most places of any */
export function total(added, taken = []) {
  const scale = Math.max(0, ...[...added, ...taken].map(scaleOf));
  /** @param {string[]} amounts */
  const unitsOf = (amounts) =>
    amounts.reduce(
      (sum, amount) => sum + BigInt(amount.replace(".", "") + "0".repeat(scale - scaleOf(amount))),
      0n,
    );
  const units = unitsOf(added) - unitsOf(taken);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${units < 0n ? "-" : ""}${digits.slice(0, point)}${scale ? "." : ""}${digits.slice(point)}`;
}

/**
 * Takes out the marks between thousands. Any other comma might be a decimal one, so it throws.
 * @param {string} typed @param {string} where the field's label @returns {string}
 */
export function typedAmount(typed, where) {
  if (/^[-+]?[1-9]\d{0,2}((,\d{3})+|(\s\d{3})+)(\.\d+)?$/.test(typed))
    return typed.replace(/[,\s]/g, "");
  if (!typed.includes(",")) return typed;
  throw new Error(
    `${where}: the comma in "${typed}" is ambiguous. ` +
      "Write decimals after a point, and commas only between thousands, as in 1,000.50.",
  );
}

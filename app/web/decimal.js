// Exact sums of amounts, which are strings such as "-12.50".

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

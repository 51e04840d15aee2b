import assert from "node:assert/strict";
import { it } from "node:test";
import { total, typedAmount } from "../../app/web/decimal.js";

it("adds amounts exactly", () => {
  assert.equal(total(["0.1", "0.2"], ["0.30"]), "0.00");
  assert.equal(total(["9007199254740993.01", "-0.5"]), "9007199254740992.51");
  assert.equal(total(["1"], ["1.005"]), "-0.005");
  assert.equal(total([], ["-7"]), "7");
});

it("reads commas and spaces between thousands", () => {
  assert.equal(typedAmount("1,000", "From"), "1000");
  assert.equal(typedAmount("9,007,199,254,740,993.01", "From"), "9007199254740993.01");
  assert.equal(typedAmount("12 500.5", "From"), "12500.5");
  assert.equal(typedAmount("0.05", "From"), "0.05");
});

it("refuses a comma that may be a decimal one", () => {
  for (const typed of ["1,5", "0,500", "1,0000", "1234,567", "1.000,50", "1 000,500", "1,"])
    assert.throws(() => typedAmount(typed, "From"), /From: the comma in .* is ambiguous/, typed);
});

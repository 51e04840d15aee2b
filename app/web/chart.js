import { h, svg } from "./dom.js";

const HEIGHT = 190;
const LEFT = 44;
const TOP = 10;
const BOTTOM = HEIGHT - 24;
const STEPS = 4;

/** @typedef {{label: string, tone: string, value: (sample: Sample) => number | null}} Curve */

/** The smallest round number of which STEPS cover the range. @param {number} range @returns {number} */
function roundStep(range) {
  const power = 10 ** Math.floor(Math.log10(range / STEPS));
  return power * ([1, 2, 2.5, 5].find((factor) => factor * power * STEPS >= range) ?? 10);
}

/** @param {Curve[]} curves @returns {Child} */
export function legend(curves) {
  return h(
    "div",
    { class: "chips" },
    curves.map((curve) => h("small", { class: `legend dim ${curve.tone}` }, curve.label)),
  );
}

/**
 * Lines over time. Every axis starts at 0, and one of percentages ends at 100, so that a bad hour
 * never has the shape of a good one.
 * @param {string} title @param {Sample[]} samples two or more @param {Curve[]} curves
 * @param {"%" | ""} unit @returns {SVGElement}
 */
export function chart(title, samples, curves, unit) {
  const values = curves.flatMap((curve) => samples.flatMap((sample) => curve.value(sample) ?? []));
  const step = unit ? 100 / STEPS : roundStep(Math.max(1, ...values));
  // Text is scaled with the drawing, and would be too small on a phone.
  const width = matchMedia("(width <= 700px)").matches ? 330 : 560;
  const right = width - 8;
  const start = Date.parse(samples[0].time);
  const duration = Date.parse(samples[samples.length - 1].time) - start || 1;
  /** @param {Sample} sample */
  const x = (sample) => LEFT + ((Date.parse(sample.time) - start) / duration) * (right - LEFT);
  /** @param {number} value */
  const y = (value) => BOTTOM - (value / (step * STEPS)) * (BOTTOM - TOP);

  const levels = Array.from({ length: STEPS + 1 }, (_, index) => index * step).map((level) => [
    svg("line", { x1: LEFT, x2: right, y1: y(level), y2: y(level) }),
    svg(
      "text",
      { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" },
      level.toLocaleString("en", { notation: "compact", maximumFractionDigits: 2 }) + unit,
    ),
  ]);
  const times = ["start", "middle", "end"].map((anchor, index) =>
    svg(
      "text",
      { x: LEFT + (index * (right - LEFT)) / 2, y: HEIGHT - 4, "text-anchor": anchor },
      new Date(start + (index * duration) / 2).toISOString().slice(11, 19),
    ),
  );
  const lines = curves.flatMap((curve) => {
    /** @type {number[][][]} a sample without a value leaves a gap */
    const runs = [[]];
    for (const sample of samples) {
      const value = curve.value(sample);
      if (value === null) runs.push([]);
      else runs[runs.length - 1].push([x(sample), y(value)]);
    }
    return runs
      .filter((run) => run.length > 0)
      .map((run) => [
        svg("path", {
          class: `area ${curve.tone}`,
          d: `M${run.join("L")}V${BOTTOM}H${run[0][0]}Z`,
        }),
        svg("path", { class: `curve ${curve.tone}`, d: `M${run.join("L")}h0` }),
      ]);
  });
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    levels,
    times,
    lines,
  );
}

// Keeps a part of a page up to date, and says when it is not.
import { isPassing } from "./api.js";
import { fill, h } from "./dom.js";
import { clockTime, errorText } from "./format.js";
import { notePageUpdate } from "./health.js";
import { repeat } from "./repeat.js";
import { failure } from "./widgets.js";

/**
 * Adds a part to the page. While the node cannot answer, it stays as it was, marked as old.
 * @template Data
 * @param {View} view @param {() => Promise<Data>} load @param {(data: Data) => Child} draw
 * @returns {Part}
 */
export function refreshing(view, load, draw) {
  const problem = h("div", { class: "stack" });
  const content = h(
    "div",
    { class: "stack", "aria-busy": "true" },
    h("p", { class: "dim" }, "Loading…"),
  );
  view.root.append(problem, content);
  /** @type {{data: Data, time: Date} | null} */
  let loaded = null;
  let asked = 0;
  let answered = 0;

  const redraw = () => fill(content, loaded && draw(loaded.data));
  const refresh = async () => {
    const turn = ++asked;
    const isOvertaken = () => turn < answered || view.signal.aborted;
    try {
      const data = await load();
      if (isOvertaken()) return;
      loaded = { data, time: new Date() };
      redraw();
      fill(problem);
      notePageUpdate(loaded.time);
    } catch (error) {
      if (isOvertaken()) return;
      if (!isPassing(error)) loaded = null;
      const age = loaded ? ` What follows is from ${clockTime(loaded.time)}.` : "";
      fill(problem, failure(errorText(error) + age));
      redraw();
    }
    answered = turn;
    content.ariaBusy = null;
    content.classList.toggle("stale", problem.hasChildNodes());
  };
  // Later, so that `load` may use what this returns.
  queueMicrotask(() => repeat(view.signal, refresh));
  return { refresh, redraw: () => loaded && redraw() };
}

const PAUSE_MS = 2000;

/**
 * Does the work now, and then every few seconds while the tab is in view, one turn at a time.
 * @param {AbortSignal} signal ends it @param {() => Promise<void>} work @returns {Promise<void>}
 */
export async function repeat(signal, work) {
  while (!signal.aborted) {
    await work();
    do await pause();
    while (document.hidden && !signal.aborted);
  }
}

/** A return to the tab ends it early. @returns {Promise<void>} */
function pause() {
  return new Promise((wake) => {
    const end = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", end);
      wake();
    };
    const timer = setTimeout(end, PAUSE_MS);
    document.addEventListener("visibilitychange", end);
  });
}

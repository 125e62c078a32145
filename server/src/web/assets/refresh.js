// Swaps in a fresh copy of #live, and so leaves the filter and the scroll position alone.
const SHORTEST_PAUSE_MS = 3000;
const PATIENCE_MS = 30000;
// A slow page is a costly one, so it is asked for less often.
const REST_FACTOR = 10;

async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search, {
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  if (!fresh) throw new Error(`HTTP ${response.status}`);

  const focused = document.querySelector("#live a:focus")?.getAttribute("href");
  document.getElementById("live")?.replaceWith(fresh);
  document.title = page.title;
  [...fresh.querySelectorAll("a")]
    .find((link) => link.getAttribute("href") === focused)
    ?.focus({ preventScroll: true });
}

async function keepFresh() {
  const began = performance.now();
  // Somebody who has selected an error is about to copy it.
  if (!document.hidden && getSelection()?.type !== "Range") {
    const isStale = await refresh().then(() => false, () => true);
    document.getElementById("stale")?.toggleAttribute("hidden", !isStale);
  }
  const rest = Math.min((performance.now() - began) * REST_FACTOR, PATIENCE_MS);
  setTimeout(keepFresh, Math.max(SHORTEST_PAUSE_MS, rest));
}

setTimeout(keepFresh, SHORTEST_PAUSE_MS);

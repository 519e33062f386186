// Keeps the page's [data-live] part fresh, and reloads the whole page when that part's phase changes.

const PERIOD_MS = 2000;
const part = document.querySelector("[data-live]");

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-phase]");
  if (fresh?.dataset.phase !== part.dataset.phase) return location.reload();
  // Replacing a link that has the focus would throw a keyboard user back to the top.
  if (part.querySelector(":focus-visible")) return;
  part.replaceChildren(...fresh.childNodes);
  document.dispatchEvent(new Event("refreshed"));
}

while (part) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  // A server that is restarting will answer a later try.
  if (!document.hidden) await refresh().catch(() => {});
}

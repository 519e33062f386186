// Keeps the page's [data-live] part and its log fresh, and reloads the whole page when that part's phase changes.

const PERIOD_MS = 2000;
const part = document.querySelector("[data-live]");
const log = document.getElementById("log");

// The log stays where its reader has scrolled to, unless that is its end.
function follow(text) {
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 2;
  if (text !== log.textContent) log.textContent = text;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("[data-phase]");
  if (fresh?.dataset.phase !== part.dataset.phase) return location.reload();
  if (log) follow(page.getElementById("log").textContent);
  // Replacing a link that has the focus would throw a keyboard user back to the top.
  if (part.querySelector(":focus-visible")) return;
  part.replaceChildren(...fresh.childNodes);
  document.dispatchEvent(new Event("refreshed"));
}

log?.scrollTo(0, log.scrollHeight);
while (part) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  // A server that is restarting will answer a later try.
  if (!document.hidden) await refresh().catch(() => {});
}

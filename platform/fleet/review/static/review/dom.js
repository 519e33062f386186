// Building the page's parts. Text goes in as text, whoever wrote it.

export const element = (id) => document.getElementById(id);

export function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

/** Stretch an element over a span of time, in a parent that shows the times `from` to `to`. */
export function place(part, span, { from, to }) {
  const share = (time) => Math.min(Math.max((time - from) / (to - from || 1), 0), 1);
  part.hidden = !span || span.to < from || span.from > to;
  if (part.hidden) return;
  part.style.left = `${100 * share(span.from)}%`;
  part.style.width = `${100 * (share(span.to) - share(span.from))}%`;
}

let toastTimer;

/** Say something for a few seconds. */
export function toast(text, tone = "good") {
  Object.assign(element("toast"), { textContent: text, className: `toast message ${tone}` });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element("toast").textContent = ""), tone === "bad" ? 8000 : 2500);
}

export const complain = (error) => toast(error.message, "bad");

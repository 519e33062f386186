// Adds `page.analyses`, and `page.objects` whose boxes other layers may build on.

import { connectDepth } from "../depth/depth.js";
import { element } from "../review/dom.js";
import { Analyses } from "./analyses.js";
import { Boxes } from "./boxes.js";

export async function connectAnalyses(page) {
  if (!element("analyses")) return;
  page.analyses = new Analyses(page);
  page.objects = new Boxes(page, "objects", "b");
  connectDepth(page);
  page.analyses.addEventListener("change", () => offerBlurring(page.analyses.progress("objects")));
  page.analyses.addEventListener("new", ({ detail: name }) => name === "objects" || new Boxes(page, name));
  for (const field of document.querySelectorAll("#downloads [name=blur]")) {
    field.form.addEventListener("submit", () => (field.value = element("blur").checked));
  }
  await page.analyses.refresh();
}

function offerBlurring({ videos, done }) {
  element("blur").disabled = !element("blur").checked && done.length < videos;
  element("cannot-blur").hidden = done.length === videos;
}

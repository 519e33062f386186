// The depth layer round the cursor, fetched a few seconds at a time.

import { api } from "../fleet/api.js";
import { complain } from "../review/dom.js";

const SPAN_S = 5;
const ROUNDING_S = 0.002;

const picture = (png) => createImageBitmap(new Blob([Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))]));

/** Sends "change" when a span has come. */
export class Maps extends EventTarget {
  #runId;
  #spans = new Map();
  #fetching = false;

  constructor(runId) {
    super();
    this.#runId = runId;
  }

  forget() {
    this.#spans = new Map();
  }

  /** The map that holds for the frame taken at `time`, if it is here. It asks for what will be needed. */
  at(time) {
    const index = Math.floor(time / SPAN_S);
    const missing = [index, index + 1].find((each) => !this.#spans.has(each));
    if (missing !== undefined && !this.#fetching) this.#fetch(missing, index);
    const holds = (frame) => frame.time_s - ROUNDING_S <= time && time <= frame.until_s + ROUNDING_S;
    return this.#spans.get(index)?.find(holds) ?? this.#spans.get(index + 1)?.find(holds);
  }

  // One request at a time, so that scrubbing leaves no queue of them behind.
  async #fetch(index, cursor) {
    const spans = this.#spans;
    for (const each of spans.keys()) if (Math.abs(each - cursor) > 1) spans.delete(each);
    this.#fetching = true;
    spans.set(index, []);
    try {
      const range = `start_s=${index * SPAN_S - ROUNDING_S}&end_s=${(index + 1) * SPAN_S}`;
      const { frames, above_m: side } = await api("GET", `runs/${this.#runId}/depth?${range}`);
      const decode = async (frame) => ({ ...frame, side, coloured: await picture(frame.coloured), above: await picture(frame.above) });
      spans.set(index, await Promise.all(frames.map(decode)));
    } catch (error) {
      complain(error);
    }
    this.#fetching = false;
    this.dispatchEvent(new Event("change"));
  }
}

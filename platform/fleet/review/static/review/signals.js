// The values of the plotted signals: each second's extremes for the whole run, and every sample of the files at the
// cursor and in a close view. What is missing is fetched a file at a time, the nearest to the cursor first.

import { api } from "../fleet/api.js";
import { complain } from "./dom.js";
import { joined, part } from "./traces.js";

const COARSE_GAP_S = 2.5;
const FINE_GAP_S = 0.5;
const CLOSE_VIEW_S = 240;
// A file's range is of arrivals, a little after its samples. Looking ahead also has the next file here in time.
const MARGIN_S = 5;
const KEPT_FILES = 12;
const REQUESTS_AT_ONCE = 3;
const NAMES_A_REQUEST = 32;
const RETRY_AFTER_MS = 10_000;

/** Sends "change" when values have come. */
export class Signals extends EventTarget {
  /** By name: {coarse, fine}, which hold parts by the id of their file, and `fetched` if they come from the run. */
  #streams = new Map();
  #requests = new Set();
  #failedAt = new Map();
  #runId;
  #files;
  #player;
  #view;

  constructor(runId, timeline, player, view) {
    super();
    [this.#runId, this.#files, this.#player, this.#view] = [runId, timeline.files, player, view];
    for (const [name, pieces] of Object.entries(timeline.overview).filter(([stream]) => stream !== "gps")) {
      const { coarse } = this.#create(name, true);
      for (const { id } of this.#files) coarse.set(id, []);
      for (const piece of pieces) coarse.get(piece.file_id).push(part(piece, COARSE_GAP_S));
    }
  }

  /** Until now it has had the timeline's overview alone. */
  start() {
    this.#player.addEventListener("change", () => this.#fetchMore());
    this.#view.addEventListener("zoom", () => this.#fetchMore());
    this.#fetchMore();
  }

  get names() {
    return [...this.#streams.keys()];
  }

  get loading() {
    return this.#requests.size > 0;
  }

  trace(name) {
    const stream = this.#streams.get(name);
    if (!stream) return joined([]);
    // Where a file's samples are at hand, they take the place of its extremes.
    return (stream.trace ??= joined([...new Map([...stream.coarse, ...stream.fine]).values()].flat()));
  }

  /** Whether a reading at `time` is from the samples themselves. */
  isExact(name, time) {
    const stream = this.#streams.get(name);
    return !stream?.fetched || this.#filesIn(time, time).every(({ id }) => stream.fine.has(id));
  }

  /** Start to fetch a stream or a DBC signal of the run. */
  add(name) {
    this.#create(name, true);
    this.#fetchMore();
  }

  /** Take in values that come from elsewhere, such as a model's. */
  put(name, piece) {
    const stream = this.#streams.get(name) ?? this.#create(name, false);
    this.#keep(stream, "fine", piece);
    this.dispatchEvent(new Event("change"));
  }

  remove(name) {
    this.#streams.delete(name);
  }

  #create(name, fetched) {
    return this.#streams.set(name, { coarse: new Map(), fine: new Map(), trace: null, fetched }).get(name);
  }

  #keep(stream, level, piece) {
    stream[level].set(piece.file_id, [part(piece, level === "fine" ? FINE_GAP_S : COARSE_GAP_S)]);
    stream.trace = null;
  }

  #filesIn(from, to) {
    return this.#files.filter((file) => file.start_s <= to && file.end_s >= from);
  }

  #nearestFirst(files) {
    const { time } = this.#player;
    const distance = (file) => Math.max(file.start_s - time, time - file.end_s);
    return files.toSorted((a, b) => distance(a) - distance(b));
  }

  #inDetail() {
    const [{ time, rate }, view] = [this.#player, this.#view];
    const inView = view.length <= CLOSE_VIEW_S ? this.#filesIn(view.from, view.to + MARGIN_S) : [];
    return this.#nearestFirst([...new Set([...this.#filesIn(time - 1, time + MARGIN_S * Math.max(rate, 1)), ...inView])]);
  }

  #fetchMore() {
    const fetched = [...this.#streams].filter(([, stream]) => stream.fetched);
    const isShort = fetched.some(([, { coarse }]) => coarse.size < this.#files.length);
    for (const [level, files] of [["fine", this.#inDetail()], ["coarse", isShort ? this.#nearestFirst(this.#files) : []]]) {
      for (const { id } of files) {
        if (this.#requests.size >= REQUESTS_AT_ONCE) return;
        if (this.#requests.has(id) || Date.now() - this.#failedAt.get(id) < RETRY_AFTER_MS) continue;
        const names = fetched.filter(([, stream]) => !stream[level].has(id)).map(([name]) => name);
        if (names.length) this.#fetch(id, level, names.slice(0, NAMES_A_REQUEST));
      }
    }
  }

  async #fetch(id, level, names) {
    this.#requests.add(id);
    const query = new URLSearchParams([...names.map((name) => ["name", name]), ["thinned", level === "coarse"]]);
    try {
      for (const [name, piece] of Object.entries(await api("GET", `runs/${this.#runId}/samples/${id}?${query}`))) {
        if (this.#streams.has(name)) this.#keep(this.#streams.get(name), level, piece);
      }
      this.#forgetTheFarthest();
    } catch (error) {
      this.#failedAt.set(id, Date.now());
      complain(error);
    }
    this.#requests.delete(id);
    this.#fetchMore();
    this.dispatchEvent(new Event("change"));
  }

  #forgetTheFarthest() {
    const needed = this.#inDetail();
    for (const stream of this.#streams.values()) {
      if (!stream.fetched || stream.fine.size <= KEPT_FILES) continue;
      for (const file of this.#nearestFirst(this.#files.filter(({ id }) => stream.fine.has(id))).slice(KEPT_FILES)) {
        if (!needed.includes(file) && stream.fine.delete(file.id)) stream.trace = null;
      }
    }
  }
}

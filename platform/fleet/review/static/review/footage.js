// Which frame of which file a camera shows at each moment.

import { rowAt, usualInterval } from "./traces.js";

// A longer wait for a frame, and longer than is usual for the camera, is a gap, in which no picture is shown.
const GAP_S = 0.5;
// Links give times to the millisecond, and still have to mean the same frame.
const ROUNDING_S = 0.0005;

/** A stretch is a run of frames in one file with no gap: {url, zero, frames, from, to}. `zero` is the file's start. */
export class Footage {
  stretches = [];
  #starts;

  constructor(videos) {
    for (const { url, start_s: zero, intervals_us: intervals } of videos) {
      const frames = new Float64Array(intervals.length + 1).fill(zero);
      let offset = 0;
      intervals.forEach((interval, row) => (frames[row + 1] += (offset += interval) / 1e6));
      this.#split(url, zero, frames);
    }
    this.#starts = this.stretches.map(({ from }) => from);
  }

  #split(url, zero, frames) {
    const usual = usualInterval(frames);
    const gap = Math.max(GAP_S, 3 * usual);
    let first = 0;
    for (let row = 1; row <= frames.length; row++) {
      if (frames[row] - frames[row - 1] <= gap) continue;
      const previous = this.stretches.at(-1);
      if (previous && frames[first] - previous.frames.at(-1) <= gap) previous.to = frames[first];
      this.stretches.push({ url, zero, frames: frames.subarray(first, row), from: frames[first], to: frames[row - 1] + gap / 2 });
      first = row;
    }
  }

  #indexAt(time) {
    return rowAt(this.#starts, time + ROUNDING_S);
  }

  /** Null in a gap. The first frame also stands for the instant before it, with which most runs start. */
  stretchAt(time) {
    const stretch = this.stretches[Math.max(this.#indexAt(time), 0)];
    return stretch && time > stretch.from - GAP_S && time < stretch.to ? stretch : null;
  }

  stretchAfter(time) {
    const index = this.#indexAt(time);
    return this.stretches[(this.stretchAt(time) ? Math.max(index, 0) : index) + 1] ?? null;
  }

  /** When the frame was taken that shows at `time`; null in a gap. */
  frameAt(time) {
    const stretch = this.stretchAt(time);
    return stretch && stretch.frames[rowIn(stretch, time)];
  }

  /** The time of the next frame (1) or the one before (-1), across files and gaps; null if there is none. */
  frameBeside(time, direction) {
    const stretch = this.stretchAt(time);
    const index = stretch ? this.stretches.indexOf(stretch) + direction : this.#indexAt(time) + (direction > 0 ? 1 : 0);
    const within = stretch?.frames[rowIn(stretch, time) + direction];
    return within ?? this.stretches[index]?.frames.at(direction > 0 ? 0 : -1) ?? null;
  }
}

const rowIn = (stretch, time) => Math.max(rowAt(stretch.frames, time + ROUNDING_S), 0);

/** The place in the file for the frame at `time`: just inside it, because browsers guess how long a frame lasts. */
export function positionOf(stretch, time) {
  const row = rowIn(stretch, time);
  const length = stretch.frames[row + 1] - stretch.frames[row];
  return stretch.frames[row] - stretch.zero + (length < 2 * ROUNDING_S ? length / 2 : ROUNDING_S);
}

// One camera's picture. It has two reels: while one shows, the other waits on the first frame of what comes next.

import { add } from "./dom.js";
import { Footage } from "./footage.js";
import { Reel } from "./reel.js";

const RETRY_AFTER_MS = 30_000;
// Browsers put a video to sleep that has stood for some seconds. A seek shortly before its turn wakes it.
const SLEEPS_AFTER_MS = 8000;
const WAKE_S = 3;

export class Screen {
  #reels;
  #notice;
  #time = 0;
  #rate = 0;
  /** The reel that has the cursor's stretch, and the one on top. They differ until the first has its picture. */
  #active = null;
  #front = null;
  #failures = new Map();

  /** `camera` is one of the API's footage. */
  constructor(parent, camera, urlLifetimeS) {
    this.camera = camera;
    this.footage = new Footage(camera.videos);
    this.element = add(parent, "div", "screen");
    this.element.dataset.camera = camera.name;
    this.#notice = add(this.element, "p");
    this.#reels = [new Reel(urlLifetimeS), new Reel(urlLifetimeS)];
    for (const reel of this.#reels) {
      this.element.append(reel.video);
      for (const kind of ["loadeddata", "seeked"]) reel.video.addEventListener(kind, () => this.#settle());
      reel.video.addEventListener("error", () => this.#fail(reel));
    }
  }

  /** Whether the cursor should wait for its picture. */
  get waiting() {
    return Boolean(this.#active && !this.#active.ready);
  }

  /** The run time by its video's own clock; null if that is not running. */
  get time() {
    return this.#active?.time ?? null;
  }

  /** Show exactly the frame at `time`. */
  seek(time) {
    [this.#time, this.#rate] = [time, 0];
    this.#choose();
    this.#active?.show(time);
    this.#settle();
  }

  /** Play along with the cursor, or with a rate of 0 wait for it. */
  follow(time, rate) {
    [this.#time, this.#rate] = [time, rate];
    if (this.#choose()) this.#active.show(time);
    this.#settle();
  }

  /** Make a reel active for the cursor's stretch, and say whether it had to be loaded. */
  #choose() {
    const stretch = this.#playable(this.footage.stretchAt(this.#time));
    this.#active = stretch && this.#reels.find((reel) => reel.holds(stretch));
    if (this.#active !== undefined) return false;
    this.#active = this.#reels.find((reel) => reel !== this.#front);
    this.#active.load(stretch);
    return true;
  }

  #settle() {
    const active = this.#active;
    if (active?.ready && this.#rate) active.play(this.#time, this.#rate);
    else active?.pause();
    if (!this.waiting) this.#front = active;
    for (const reel of this.#reels) {
      reel.video.classList.toggle("showing", reel === this.#front);
      if (reel !== active) reel.pause();
    }
    this.element.ariaBusy = String(this.waiting);
    const notice = this.#noticeText();
    if (this.#notice.textContent !== notice) this.#notice.textContent = notice;
    if (!this.waiting) this.#prepareNext();
  }

  #noticeText() {
    if (this.#active) return this.#front ? "" : "Loading…";
    return this.footage.stretchAt(this.#time) ? "This part of the video cannot be loaded." : "No video at this moment.";
  }

  #prepareNext() {
    const next = this.#playable(this.footage.stretchAfter(this.#time));
    if (!next) return;
    const free = this.#reels.filter((reel) => reel !== this.#active);
    const spare = free.find((reel) => reel.stretch === next) ?? free[0];
    if (!spare.holds(next)) spare.load(next);
    const isDue = next.from - this.#time < WAKE_S * this.#rate;
    if (spare.parkedAt === null || (isDue && Date.now() - spare.parkedAt > SLEEPS_AFTER_MS)) spare.park();
  }

  /** A stretch is tried twice, and then left alone for a while. */
  #playable(stretch) {
    const [, beforeLast] = this.#failures.get(stretch) ?? [];
    return Date.now() - beforeLast < RETRY_AFTER_MS ? null : stretch;
  }

  #fail(reel) {
    this.#failures.set(reel.stretch, [Date.now(), this.#failures.get(reel.stretch)?.[0]]);
    reel.stretch = null;
    if (reel === this.#front) this.#front = null;
    this.follow(this.#time, this.#rate);
  }
}

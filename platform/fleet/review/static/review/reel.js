// One video element, loaded with one stretch of footage at a time.

import { positionOf } from "./footage.js";

// In seconds at normal speed: a video that is further from the cursor than this seeks; a nearer one changes its pace.
const LOST_S = 0.3;
const ADRIFT_S = 0.03;
const CATCH_UP = 0.15;
// A video is loaded afresh before its address in the store expires: browsers take long to give up on a refused one.
const USED_LIFETIME = 0.8;

let loads = 0;

export class Reel {
  video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto", ariaHidden: "true" });
  stretch = null;
  /** When it was last put on its first frame to wait for its turn; null if it has moved since. */
  parkedAt = null;
  #lifetimeMs;
  #loadedAt = 0;

  constructor(urlLifetimeS) {
    this.#lifetimeMs = USED_LIFETIME * urlLifetimeS * 1000;
  }

  holds(stretch) {
    return this.stretch === stretch && Date.now() - this.#loadedAt < this.#lifetimeMs;
  }

  load(stretch) {
    [this.stretch, this.parkedAt, this.#loadedAt] = [stretch, null, Date.now()];
    // A browser remembers where a video's URL led, so each load has a URL of its own.
    this.video.src = `${stretch.url}?load=${this.#loadedAt}-${++loads}`;
  }

  get ready() {
    return this.video.readyState >= this.video.HAVE_CURRENT_DATA && !this.video.seeking;
  }

  /** The run time of its playing; null if it stands still, or has reached its last frame. */
  get time() {
    const time = this.stretch.zero + this.video.currentTime;
    return this.ready && !this.video.paused && time < this.stretch.frames.at(-1) ? time : null;
  }

  show(time) {
    this.parkedAt = null;
    this.video.currentTime = positionOf(this.stretch, time);
  }

  park() {
    this.show(this.stretch.from);
    this.parkedAt = Date.now();
  }

  pause() {
    if (!this.video.paused) this.video.pause();
  }

  /** Play, and keep up with the cursor. */
  play(time, rate) {
    const { video, stretch } = this;
    const wanted = Math.min(Math.max(time, stretch.from), stretch.frames.at(-1)) - stretch.zero;
    const behind = time < stretch.frames.at(-1) || video.currentTime < wanted ? (wanted - video.currentTime) / Math.max(rate, 1) : 0;
    this.parkedAt = null;
    if (Math.abs(behind) > LOST_S) return void (video.currentTime = wanted);
    const pace = rate * (Math.abs(behind) > ADRIFT_S ? 1 + Math.sign(behind) * CATCH_UP : 1);
    if (video.playbackRate !== pace) video.playbackRate = pace;
    // At its end, play() would start the file over. A seek or a pause interrupts it, which is no fault.
    if (video.paused && !video.ended) video.play().catch(() => {});
  }
}

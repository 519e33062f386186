// The one cursor. While a video plays, that is its clock; elsewhere it runs by the wall clock.

/** Sends "change" whenever it moves, starts or stops, and "end" when it has played to the end. */
export class Player extends EventTarget {
  playing = false;
  rate = 1;
  /** The first leads, and is the one whose frames are stepped through. */
  screens = [];
  #until;
  #frame = 0;

  constructor(from, to) {
    super();
    Object.assign(this, { from, to, time: from });
    this.#until = to;
  }

  seek(time) {
    this.time = Math.min(Math.max(time, this.from), this.to);
    if (this.time > this.#until) this.#until = this.to;
    for (const screen of this.screens) screen.seek(this.time);
    this.dispatchEvent(new Event("change"));
  }

  play(until = this.to) {
    if (this.playing) return;
    [this.playing, this.#until] = [true, until];
    if (this.time >= this.to) this.seek(this.from);
    this.#advanceFrom(performance.now());
    this.dispatchEvent(new Event("change"));
  }

  pause() {
    this.playing = false;
    cancelAnimationFrame(this.#frame);
    this.seek(this.time);
  }

  /** To the next frame (1) or the one before (-1). With no video, by a tenth of a second. */
  step(direction) {
    const footage = this.screens.find((screen) => screen.footage.stretches.length)?.footage;
    const time = footage ? footage.frameBeside(this.time, direction) : this.time + direction / 10;
    this.time = time ?? this.time;
    this.pause();
  }

  #advanceFrom(then) {
    this.#frame = requestAnimationFrame((now) => {
      this.#advanceFrom(now);
      this.#advance(Math.max(now - then, 0) / 1000);
    });
  }

  #advance(elapsed) {
    const waiting = this.screens.some((screen) => screen.waiting);
    if (!waiting) {
      const lead = this.screens.map((screen) => screen.time).find((time) => time !== null);
      this.time = lead === undefined ? this.time + elapsed * this.rate : Math.max(this.time, lead);
    }
    if (this.time >= this.#until) {
      this.time = this.#until;
      this.pause();
      this.dispatchEvent(new Event("end"));
      return;
    }
    for (const screen of this.screens) screen.follow(this.time, waiting ? 0 : this.rate);
    this.dispatchEvent(new Event("change"));
  }
}

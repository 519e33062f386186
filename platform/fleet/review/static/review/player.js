// The page's one cursor. Where there is video, the video is its clock; elsewhere it runs by the wall clock.

// Clips closer than this follow on from each other: the last frame stays up.
const SEAM_S = 0.5;
// The media clock rounds, and a seek to a frame's exact time may otherwise show the frame before.
const NUDGE_S = 0.0005;
const RETRY_AFTER_MS = 30_000;

export class Player extends EventTarget {
  time = 0;
  playing = false;
  #rate = 1;
  #clips = [];
  #clip = null;
  #frame = 0;
  #notice;
  // One shows while the other loads the next clip.
  #videos;

  constructor(screen, notice, duration) {
    super();
    this.duration = duration;
    this.#notice = notice;
    this.#videos = [0, 1].map(() => this.#newVideo());
    screen.append(...this.#videos);
  }

  /** One camera's clips. */
  set clips(clips) {
    this.#clips = clips.toSorted((a, b) => a.start_s - b.start_s);
    this.seek(this.time);
  }

  set rate(rate) {
    this.#rate = rate;
    for (const video of this.#videos) video.defaultPlaybackRate = video.playbackRate = rate;
  }

  seek(time) {
    this.time = Math.min(Math.max(time, 0), this.duration);
    this.#cue();
    this.dispatchEvent(new Event("change"));
  }

  toggle() {
    this.playing = !this.playing;
    cancelAnimationFrame(this.#frame);
    this.seek(this.playing && this.time >= this.duration ? 0 : this.time);
    if (this.playing) this.#advanceFrom(performance.now());
  }

  #advanceFrom(then) {
    this.#frame = requestAnimationFrame((now) => {
      this.#advance((Math.max(now - then, 0) / 1000) * this.#rate);
      if (this.playing) this.#advanceFrom(now);
    });
  }

  #advance(elapsed) {
    const [video] = this.#videos;
    const clip = this.#clip;
    if (!clip || video.error) {
      this.time += elapsed;
      if (this.#clipAt(this.time) !== clip) this.#cue();
    } else if (video.ended || this.time >= clip.end_s) {
      const next = this.#after(clip);
      if (next && next.start_s - clip.end_s < SEAM_S) this.seek(next.start_s);
      else if (this.time + elapsed < clip.end_s + SEAM_S) this.time += elapsed;
      else this.seek(this.time + elapsed);
    } else if (video.readyState >= video.HAVE_CURRENT_DATA) {
      this.time = clip.start_s + video.currentTime;
    }
    if (this.time >= this.duration) this.toggle();
    else this.dispatchEvent(new Event("change"));
  }

  #clipAt(time) {
    const clip = this.#clips.findLast(({ start_s }) => start_s <= time);
    if (clip && time < clip.end_s + SEAM_S) return clip;
    return this.#clips.find(({ start_s }) => start_s > time && start_s - time < SEAM_S) ?? null;
  }

  #after(clip) {
    return this.#clips[this.#clips.indexOf(clip) + 1];
  }

  /** Bring the videos to `time`. */
  #cue() {
    const clip = (this.#clip = this.#clipAt(this.time));
    if (clip && this.#videos[1].getAttribute("src") === clip.url) this.#videos.reverse();
    const [video, spare] = this.#videos;
    spare.pause();
    spare.classList.remove("showing");
    video.classList.toggle("showing", Boolean(clip));
    if (this.#clips.length) this.#notice.textContent = clip ? "" : "No video at this moment.";
    if (!clip) return video.pause();

    load(video, clip.url);
    const offset = Math.max(this.time - clip.start_s, 0);
    if (Math.abs(video.currentTime - offset) > NUDGE_S) video.currentTime = offset + NUDGE_S;
    // A seek or a pause interrupts play(), which is no fault; real ones raise the error event.
    // Past the last frame, play() would start the clip over.
    if (this.playing && this.time < clip.end_s) video.play().catch(() => {});
    else video.pause();
    const next = this.#after(clip);
    if (next) load(spare, next.url);
  }

  #newVideo() {
    const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto" });
    let retriedAt = -Infinity;
    video.addEventListener("error", () => {
      const showing = video.classList.contains("showing");
      if (showing && performance.now() - retriedAt < RETRY_AFTER_MS) {
        video.classList.remove("showing");
        this.#notice.textContent = "The video could not be loaded. Reload the page to try again.";
        return;
      }
      // The store's URL may have expired during a pause. Asking again gets a new one.
      video.removeAttribute("src");
      if (showing) {
        retriedAt = performance.now();
        this.#cue();
      }
    });
    return video;
  }
}

function load(video, url) {
  if (video.getAttribute("src") !== url || video.error) video.src = url;
}

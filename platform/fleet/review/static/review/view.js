// The span of time that the plots show, and the range that is selected in it.

const SHORTEST_S = 0.5;

/** Sends "zoom" and "select". */
export class View extends EventTarget {
  selection = null;
  #whole;

  constructor(player) {
    super();
    this.#whole = { from: player.from, to: Math.max(player.to, player.from + SHORTEST_S) };
    Object.assign(this, this.#whole);
    player.addEventListener("change", () => {
      if (player.time < this.from || player.time > this.to) this.#showFrom(player.time - this.length / 10, this.length);
    });
  }

  get length() {
    return this.to - this.from;
  }

  get isZoomed() {
    return this.from > this.#whole.from || this.to < this.#whole.to;
  }

  #showFrom(from, length) {
    const whole = this.#whole;
    this.from = Math.max(Math.min(from, whole.to - length), whole.from);
    this.to = Math.min(this.from + length, whole.to);
    this.dispatchEvent(new Event("zoom"));
  }

  showAll() {
    this.#showFrom(this.#whole.from, Infinity);
  }

  /** With a margin, so that its edges can be seen. */
  show({ from, to }) {
    const length = Math.max(1.2 * (to - from), SHORTEST_S);
    this.#showFrom((from + to - length) / 2, length);
  }

  /** `time` keeps its place. A factor below 1 zooms in. */
  zoomBy(factor, time) {
    const length = Math.max(this.length * factor, SHORTEST_S);
    this.#showFrom(time - ((time - this.from) * length) / this.length, length);
  }

  /** In either order. An empty range selects nothing. */
  select(one = 0, other = one) {
    const within = (time) => Math.min(Math.max(time, this.#whole.from), this.#whole.to);
    const [from, to] = [within(Math.min(one, other)), within(Math.max(one, other))];
    this.selection = to > from ? { from, to } : null;
    this.dispatchEvent(new Event("select"));
  }
}

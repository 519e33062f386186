// Streams as the page uses them: {times, columns}, with times in seconds and in order.

/** Joins the pieces that a stream has in each file. */
export function joined(pieces) {
  const rows = pieces.flatMap((piece) =>
    piece.offsets_ms.map((offset, row) => ({ time: piece.start_s + offset / 1000, piece, row })),
  );
  rows.sort((a, b) => a.time - b.time);
  return {
    times: rows.map(({ time }) => time),
    columns: pieces[0].columns.map((_, column) => rows.map(({ piece, row }) => piece.columns[column][row])),
  };
}

/** The last row at or before `time`; -1 if there is none. */
export function rowAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Rows further apart than this have a gap between them, across which nothing is drawn. */
export const GAP_S = 2.5;

/** Each column's value at `time`, on the line that is drawn; null in a gap. */
export function valuesAt({ times, columns }, time) {
  const before = Math.max(rowAt(times, time), 0);
  const span = times[before + 1] - times[before];
  if (time >= times[before] && span <= GAP_S) {
    const share = (time - times[before]) / span;
    return columns.map((values) => values[before] + share * (values[before + 1] - values[before]));
  }
  return Math.abs(time - times[before]) <= 1 ? columns.map((values) => values[before]) : null;
}

export function clockText(seconds, decimals = 0) {
  const scale = 10 ** decimals;
  const ticks = Math.round(Math.max(seconds, 0) * scale);
  const minutes = Math.floor(ticks / (60 * scale));
  const rest = ((ticks % (60 * scale)) / scale).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}:${rest}`;
}

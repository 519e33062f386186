// A stream as the page uses it: {times, values}, in seconds and in order. A null value starts a gap.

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

/** The median distance between neighbours, from a sample of them. */
export function usualInterval(times) {
  const intervals = [];
  for (let row = 1; row < times.length; row += 1 + (times.length >> 6)) intervals.push(times[row] - times[row - 1]);
  return intervals.sort((a, b) => a - b)[(intervals.length - 1) >> 1] ?? 0;
}

/** One column of a piece from the API. Rows further apart than `gap`, and than is usual for it, are not joined. */
export function part(piece, gap, column = 0) {
  const times = piece.offsets_ms.map((offset) => piece.start_s + offset / 1000);
  return { times, values: piece.columns[column], gap: Math.max(gap, 3 * usualInterval(times)) };
}

export function joined(parts) {
  const [times, values] = [[], []];
  let [last, lastGap] = [-Infinity, 0];
  for (const each of parts.filter((some) => some.times.length).sort((a, b) => a.times[0] - b.times[0])) {
    each.times.forEach((time, row) => {
      if (time <= last) return;
      if (times.length && time - last > Math.max(each.gap, lastGap)) {
        times.push(last + 1e-6);
        values.push(null);
      }
      times.push(time);
      values.push(each.values[row]);
      [last, lastGap] = [time, each.gap];
    });
  }
  return { times, values };
}

/** The value on the line that is drawn. In a gap it is null, once the nearest row is more than `reach` away. */
export function valueAt({ times, values }, time, { discrete = false, reach = 0.25 } = {}) {
  const row = rowAt(times, time);
  const [before, after] = [values[row] ?? null, values[row + 1] ?? null];
  if (before !== null && after !== null) {
    return discrete ? before : before + ((time - times[row]) / (times[row + 1] - times[row])) * (after - before);
  }
  if (time - times[row] <= reach) return before ?? values[row - 1];
  return times[row + 1] - time <= reach ? after : null;
}

/** The rows that it takes to draw the times `from` to `to`. */
export function between({ times, values }, { from, to }) {
  const [first, last] = [Math.max(rowAt(times, from), 0), rowAt(times, to) + 2];
  return { times: times.slice(first, last), values: values.slice(first, last) };
}

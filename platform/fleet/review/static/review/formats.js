// Times and numbers as people read them.

export function clockText(seconds, decimals = 0) {
  const scale = 10 ** decimals;
  const ticks = Math.round(Math.max(seconds, 0) * scale);
  const minutes = Math.floor(ticks / (60 * scale));
  const rest = ((ticks % (60 * scale)) / scale).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}:${rest}`;
}

export const spanText = ({ from, to }, decimals = 1) =>
  to > from ? `${clockText(from, decimals)}–${clockText(to, decimals)}` : clockText(from, decimals);

/** With no sign on what rounds to zero. Without `decimals`, to five figures or the nearest whole number. */
export function numberText(value, decimals) {
  if (decimals !== undefined) return Number(value.toFixed(decimals)).toFixed(decimals);
  return String(Math.abs(value) >= 1e5 ? Math.round(value) : Number(value.toPrecision(5)));
}

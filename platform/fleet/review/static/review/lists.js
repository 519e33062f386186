import { api } from "../fleet/api.js";

const PAGE = 1000;

/** All the items of one of the API's paged lists. */
export async function everyItem(path) {
  const found = [];
  for (;;) {
    const { items, count } = await api("GET", `${path}?limit=${PAGE}&offset=${found.length}`);
    found.push(...items);
    if (!items.length || found.length >= count) return found;
  }
}

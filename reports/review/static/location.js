// The URL fragment: #fleet, #claims, or a queue such as #vehicle=van17&status=crash&event=ID.

import { DEFAULT_FILTERS } from "./state.js";

const OTHER_PAGES = ["fleet", "claims"];

/** Return the href of a queue. `query` has any of the keys of DEFAULT_FILTERS, and `event`. */
export function buildQueueLink(query) {
  const entries = Object.entries(query).filter(([key, value]) => value && value !== DEFAULT_FILTERS[key]);
  return `#${new URLSearchParams(entries)}`;
}

/** Return { page } for another page, or { page, filters, eventId } for a queue. */
export function parseLocation(hash) {
  const fragment = hash.slice(1);
  if (OTHER_PAGES.includes(fragment)) return { page: fragment };
  const query = new URLSearchParams(fragment.includes("=") ? fragment : { event: fragment });
  const filters = Object.entries(DEFAULT_FILTERS).map(([key, fallback]) => [key, query.get(key) || fallback]);
  return { page: "review", filters: Object.fromEntries(filters), eventId: query.get("event") || null };
}

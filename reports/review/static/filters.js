// Which rows pass the queue's filters.

const DISMISSALS = ["normal", "near-crash"];

export const isCrash = (row) => Boolean(row.verdict) && !DISMISSALS.includes(row.verdict);

/** A crash verdict promotes a near-crash or a sensor fault into the crash list. */
export const getList = (row) => (isCrash(row) ? "crash" : row.list);

/** The verdict where there is one, and otherwise the model's estimate. */
export const getLevel = (row) => row.verdict ?? (row.list === "crash" ? row.level : row.list);

const STATUS_TESTS = {
  unreviewed: (row) => !row.verdict,
  new: (row) => row.new && !row.verdict,
  claimed: (row) => row.undecidedClaim,
  noted: (row) => row.hasNote,
  crash: isCrash,
  dismissed: (row) => DISMISSALS.includes(row.verdict),
};

export function passesFilters(row, { list, status, level, vehicle, from, to }) {
  return Boolean(
    (list === "all" || getList(row) === list) &&
      (STATUS_TESTS[status]?.(row) ?? true) &&
      (!level || getLevel(row) === level) &&
      (!vehicle || row.vehicle === vehicle) &&
      (!from || (row.date && row.date >= from)) &&
      (!to || (row.date && row.date <= to)),
  );
}

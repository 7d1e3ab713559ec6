"""Schema migrations of the review database (ledger.sqlite) and the scan cache (record.sqlite).

Step n takes a database from version n − 1 to n, and a new one runs them all. A step that has been
released never changes.
"""

_EVENT_1 = """file, digest, trip, vehicle, fingerprint, peak, seconds, time, peak_g,
    peak_is_lower_bound, delta_v_kmh, direction, direction_deg, speed_kmh, latitude, longitude,
    flags, hits, axes, first, last, window"""
_EVENT_2 = (
    "clock DEFAULT ''",
    *(f"{name} DEFAULT 0" for name in ("least_p", "demoted", "least_level", "heading_assumed")),
    "most_level DEFAULT 4",
    "delta_v_is_lower_bound DEFAULT 0",
    *("listed_anyway", "evidence_for", "evidence_against"),
)
"""The columns that version 2 adds to the events of both databases, with any default."""
_STAMP = "at DEFAULT CURRENT_TIMESTAMP"
_DRIVING = """week, hours, km, counted_hours, counted_km, counted_hours_without_km, braking,
    acceleration, cornering"""


def _append_only(*tables: str) -> str:
    return "".join(
        f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} are only ever added'); END;"
        for table in tables
        for change in ("update", "delete")
    )


def _add(table: str, *columns: str) -> str:
    return "".join(f"ALTER TABLE {table} ADD COLUMN {column};" for column in columns)


_REVIEW_RECORDS_3 = f"""
    ALTER TABLE verdicts RENAME TO verdicts_2;
    ALTER TABLE claims RENAME TO claims_2;
    CREATE TABLE verdicts (
        revision INTEGER PRIMARY KEY, event_id, value, reviewer, undoes, claim_id, scan,
        recorded_at DEFAULT CURRENT_TIMESTAMP
    );
    CREATE TABLE notes (
        revision INTEGER PRIMARY KEY, event_id, text, reviewer,
        recorded_at DEFAULT CURRENT_TIMESTAMP
    );
    CREATE TABLE claims (
        revision INTEGER PRIMARY KEY, claim_id, status, event_id, reviewer,
        vehicle, trip, time, within_s, date_only, level, reference, note,
        recorded_at DEFAULT CURRENT_TIMESTAMP
    );
    CREATE TABLE imported_claims (
        claim_id PRIMARY KEY, vehicle, trip, time, within_s, date_only, level, reference, note
    );
    CREATE TABLE claim_matches (
        claim_id PRIMARY KEY, event_id, certain, reason, revision, search_key
    );

    -- An old row held both a verdict and a note, and repeated whichever it did not change.
    CREATE TEMPORARY TABLE changes AS SELECT *,
        verdict != lag(verdict, 1, 'unreviewed') OVER history AS changes_verdict,
        coalesce(note, '') != coalesce(lag(note) OVER history, '') AS changes_note
        FROM verdicts_2 WINDOW history AS (PARTITION BY id, withdrawn ORDER BY number);
    INSERT INTO verdicts SELECT
        number, id, verdict, reviewer, NULL, claim,
        (SELECT coalesce(max(number), 0) FROM scans WHERE scans.at <= changes.at), at
        FROM changes WHERE claim IS NOT NULL OR changes_verdict OR NOT changes_note;
    INSERT INTO notes SELECT number, id, coalesce(note, ''), reviewer, at
        FROM changes WHERE claim IS NULL AND changes_note;
    INSERT INTO claims SELECT
        number, number, 'open', NULL, NULL,
        vehicle, trip, time, within_s, date_only, verdict, NULL, note, at FROM claims_2;
    INSERT INTO imported_claims SELECT
        number, vehicle, trip, time, within_s, date_only, verdict, NULL, note FROM claims_2;
    INSERT INTO claim_matches SELECT claim, id, sure, rtrim(words, '.'), since, '' FROM matches;

    DROP TABLE changes; DROP TABLE verdicts_2; DROP TABLE claims_2; DROP TABLE matches;
    CREATE INDEX verdicts_by_event ON verdicts (event_id);
    CREATE INDEX notes_by_event ON notes (event_id);
    {_append_only("verdicts", "notes", "claims")}
"""
"""Version 3 keeps verdicts, notes and claims as separate records."""

_EVENT_3 = """
    id TEXT NOT NULL, file TEXT NOT NULL, fingerprint TEXT NOT NULL, peak_index INTEGER NOT NULL,
    time_s REAL NOT NULL, trip TEXT NOT NULL, vehicle TEXT, clock TEXT NOT NULL, axes TEXT NOT NULL,
    event_list INTEGER NOT NULL, reason TEXT NOT NULL, log_state TEXT NOT NULL,
    first_scan INTEGER NOT NULL, duplicate_of TEXT, episode TEXT,
    peak_g REAL, peak_is_lower_bound INTEGER, delta_v_kmh REAL, delta_v_is_lower_bound INTEGER,
    direction TEXT, direction_deg REAL, speed_kmh REAL, latitude REAL, longitude REAL,
    flags INTEGER, hit_count INTEGER,
    p_levels BLOB NOT NULL, p_near_crash REAL, p_artefact REAL, guarantee TEXT,
    evidence TEXT NOT NULL, profile TEXT, annotation_key TEXT NOT NULL DEFAULT '',
    log_digest TEXT NOT NULL, log_checksum TEXT NOT NULL, model_checksum TEXT,
    aligned_window BLOB
"""
"""The columns that the events of both databases share in version 3. Large blobs follow them."""
_COPIED_COLUMNS_3 = """file, fingerprint, time_s, peak_index, trip, vehicle, axes, peak_g,
    peak_is_lower_bound, delta_v_kmh, delta_v_is_lower_bound, direction, direction_deg, speed_kmh,
    latitude, longitude, flags, hit_count, log_digest, log_checksum, p_near_crash, p_artefact,
    clock, guarantee, evidence, model_input"""
_COPIED_VALUES_3 = """file, fingerprint, seconds, peak, trip, vehicle, axes, peak_g,
    peak_is_lower_bound, delta_v_kmh, delta_v_is_lower_bound, direction, direction_deg, speed_kmh,
    latitude, longitude, flags, hits, digest, 'xxh128:' || digest, 0, 0,
    coalesce(nullif(clock, ''), infer_clock(time, seconds)), nullif(listed_anyway, 'starter'),
    convert_evidence(evidence_for, evidence_against),
    convert_window(window, first, last, direction IS NULL AND delta_v_kmh >= 0.5, heading_assumed)
"""

_MANOEUVRE_3 = """vehicle TEXT, trip TEXT, time TEXT, time_unit TEXT, date TEXT, kind TEXT,
    duration_s REAL, sustained_g REAL, speed_kmh REAL, latitude REAL, longitude REAL"""

_REVIEW_EVENTS_3 = f"""
    ALTER TABLE events RENAME TO events_2;
    CREATE TABLE events ({_EVENT_3}, model_input BLOB NOT NULL, PRIMARY KEY (id));
    INSERT INTO events (
        {_COPIED_COLUMNS_3}, id, event_list, reason, log_state, first_scan, duplicate_of,
        p_levels, profile, model_checksum
    ) SELECT
        {_COPIED_VALUES_3}, id, 3 * listed, replace(reason, 'starter', 'score'), log, first_scan,
        copy_of, convert_levels(coalesce(p_levels, '{{"crash": 0}}')), nullif(profile, '{{}}'),
        iif(p_levels IS NULL, NULL, '')
        FROM events_2 LEFT JOIN assessments USING (id);

    CREATE TABLE attributions (id TEXT PRIMARY KEY, key TEXT, shapley_values TEXT);
    INSERT INTO attributions SELECT id, fingerprint || peak_index, credit
        FROM credits JOIN assessments USING (id, key) JOIN events USING (id);
    ALTER TABLE contexts RENAME TO traces;
    ALTER TABLE traces RENAME COLUMN samples TO trace;
    ALTER TABLE traces DROP COLUMN fingerprint;
    ALTER TABLE traces DROP COLUMN peak;

    DROP TABLE events_2; DROP TABLE assessments; DROP TABLE credits;
    CREATE TABLE manoeuvres ({_MANOEUVRE_3});
    -- Version 2 called every vehicle silent that had no new log in the last scan.
    UPDATE latest SET value = json_set(value, '$.silent', json_object()) WHERE name = 'summary';
    CREATE INDEX events_by_list ON events (event_list, first_scan);
    CREATE INDEX events_by_original ON events (duplicate_of) WHERE duplicate_of IS NOT NULL;
"""
"""Version 3 keeps an event's probabilities and its whole model input in its row."""

_CACHE_3 = f"""
    ALTER TABLE logs RENAME TO logs_2;
    ALTER TABLE events RENAME TO events_2;
    CREATE TABLE logs (
        file TEXT PRIMARY KEY, name TEXT, vehicle TEXT, signature TEXT, digest TEXT,
        modified_ns INTEGER, cache_key TEXT, min_score REAL, scan_number INTEGER, present INTEGER,
        problem TEXT, kind TEXT, coverage_fault TEXT
    );
    CREATE TABLE trips (
        file TEXT, trip TEXT, vehicle TEXT, fingerprint TEXT, clock TEXT, start_s REAL, end_s REAL,
        hours REAL, slow INTEGER, probed_count INTEGER, unfamiliar_count INTEGER, frozen INTEGER,
        clipping INTEGER, loose INTEGER, clip INTEGER
    );
    CREATE TABLE events (p_crash REAL NOT NULL, {_EVENT_3}, model_input BLOB NOT NULL, trace BLOB);

    INSERT INTO logs SELECT
        file, name, (SELECT vehicle FROM drives WHERE drives.file = logs_2.file), '', digest,
        modified_ns, '', floor, scan, present, problem, kind, blind_spot FROM logs_2;
    INSERT INTO trips SELECT
        file, trip, vehicle, fingerprint, clock, start, end, hours, slow, probed, unfamiliar,
        frozen, clipping, loose, 0 FROM drives ORDER BY rowid;
    INSERT INTO events (
        {_COPIED_COLUMNS_3}, id, event_list, reason, log_state, first_scan, p_crash, p_levels,
        model_checksum, trace
    ) SELECT
        {_COPIED_VALUES_3}, '', 0, '', 'current', 0, score,
        convert_levels(json_object('crash', score)), '',
        (SELECT samples FROM contexts WHERE (file, fingerprint, peak)
            = (events_2.file, events_2.fingerprint, events_2.peak))
        FROM events_2 ORDER BY rowid;
    ALTER TABLE driving RENAME COLUMN drive TO trip_index;

    DROP TABLE logs_2; DROP TABLE events_2; DROP TABLE drives; DROP TABLE contexts;
    DROP TABLE arrivals;
    CREATE TABLE manoeuvres (file TEXT, trip_index INTEGER, {_MANOEUVRE_3});
    CREATE INDEX manoeuvres_by_file ON manoeuvres (file);
    CREATE INDEX trips_by_file ON trips (file);
    CREATE INDEX events_by_file ON events (file, peak_index);
    CREATE INDEX events_by_score ON events (p_crash, event_list, file);
"""

REVIEW_STEPS = (
    f"""
    CREATE TABLE events (id PRIMARY KEY, first_scan, listed, {_EVENT_1});
    CREATE TABLE verdicts (number INTEGER PRIMARY KEY, id, verdict, note, claim, {_STAMP});
    CREATE TABLE claims (
        number INTEGER PRIMARY KEY, vehicle, trip, time, within_s, verdict, note, {_STAMP}
    );
    CREATE TABLE scans (number INTEGER PRIMARY KEY, settings, {_STAMP});
    CREATE TABLE alerts (id PRIMARY KEY, level, announced);
    CREATE TABLE sheets (digest PRIMARY KEY);
    {_append_only("verdicts", "claims")}
    """,
    f"""
    {_add("events", *_EVENT_2, "reason DEFAULT 'earlier scan'", "log DEFAULT 'current'")}
    {_add("events", "copy_of")}
    {_add("verdicts", "reviewer", "withdrawn DEFAULT 0")}
    {_add("claims", "date_only DEFAULT 0")}
    CREATE TABLE matches (claim PRIMARY KEY, id, sure, since, searched, words);
    CREATE TABLE assessments (id PRIMARY KEY, key, p_crash, level, p_levels, profile);
    CREATE TABLE contexts (id PRIMARY KEY, fingerprint, peak, samples);
    CREATE TABLE credits (id PRIMARY KEY, key, credit);
    CREATE TABLE precedents (id, trip, time, level, conflict, distance, distant, simulated, window);
    CREATE TABLE weeks (vehicle, frozen, clipping, loose, {_DRIVING});
    CREATE TABLE notifications (id PRIMARY KEY, {_STAMP});
    CREATE TABLE latest (name PRIMARY KEY, value);
    CREATE INDEX verdicts_by_id ON verdicts (id);
    CREATE INDEX precedents_by_id ON precedents (id);

    DROP TRIGGER no_update_claims; DROP TRIGGER no_delete_claims;
    DROP TRIGGER no_update_verdicts; DROP TRIGGER no_delete_verdicts;
    UPDATE claims SET date_only = 1 WHERE time LIKE '% 12:00:00' AND within_s = 45000;
    -- Version 1 bound a claim to any jolt and kept no score. Any but a plain collision becomes
    -- a suggestion, which the next scan binds again if the model believes it.
    INSERT INTO matches SELECT
        claim, id, peak_g >= 1.5 AND delta_v_kmh >= 10, number, '', ''
        FROM verdicts JOIN events USING (id) WHERE claim IS NOT NULL;
    UPDATE verdicts SET withdrawn = 1 WHERE claim IN (SELECT claim FROM matches WHERE NOT sure);
    {_append_only("verdicts", "claims")}
    """,
    _REVIEW_RECORDS_3 + _REVIEW_EVENTS_3,
)

CACHE_STEPS = (
    f"""
    CREATE TABLE logs (
        file, name, size, modified_ns, digest, recipe, floor, problem, scan, present,
        PRIMARY KEY (file)
    );
    CREATE TABLE drives (
        file, trip, vehicle, fingerprint, start, end, hours, clock, slow, probed, unfamiliar
    );
    CREATE TABLE events (score, {_EVENT_1});
    CREATE TABLE arrivals (vehicle, digest, scan, modified_ns, PRIMARY KEY (vehicle, digest));
    CREATE TABLE waiting (file PRIMARY KEY, since);
    CREATE INDEX drives_by_file ON drives (file);
    CREATE INDEX events_by_file ON events (file);
    CREATE INDEX events_by_score ON events (score);
    """,
    f"""
    {_add("events", *_EVENT_2)}
    {_add("logs", "kind", "blind_spot")}
    {_add("drives", "frozen DEFAULT 0", "clipping DEFAULT 0", "loose DEFAULT 0")}
    CREATE TABLE driving (file, drive, {_DRIVING});
    CREATE TABLE contexts (file, fingerprint, peak, samples);
    CREATE INDEX driving_by_file ON driving (file);
    CREATE INDEX contexts_by_file ON contexts (file);
    """,
    _CACHE_3,
)

"""The store's format. Never edit a released migration: add one, and a fixture that tests it."""

APPLICATION_ID = 0x52435253

# MIGRATIONS[n] takes the tables from format n to format n + 1. `migrations/` rewrites their rows.
MIGRATIONS = (
    """
    -- zlib-compressed UTF-8, kept once however many rows refer to it.
    CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        command TEXT NOT NULL,
        status TEXT NOT NULL,
        started REAL NOT NULL,
        finished REAL,
        host TEXT NOT NULL,
        version TEXT NOT NULL,
        request TEXT NOT NULL
    );
    CREATE TABLE series (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        role TEXT NOT NULL,
        name TEXT NOT NULL,
        history_name TEXT NOT NULL,
        variant TEXT,
        path TEXT,
        stopping TEXT NOT NULL,
        planned INTEGER,
        unknown INTEGER NOT NULL DEFAULT 0,
        not_run TEXT,
        reason TEXT,
        comparison TEXT,
        repro INTEGER NOT NULL REFERENCES blobs,
        environment INTEGER REFERENCES blobs,
        provenance INTEGER REFERENCES blobs
    );
    CREATE INDEX series_by_run ON series (run);
    CREATE INDEX series_by_name ON series (history_name, variant);
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        series INTEGER NOT NULL REFERENCES series,
        number INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        signature TEXT NOT NULL,  -- '' where there is none, here and in counts
        rules_version INTEGER NOT NULL,
        host TEXT NOT NULL,
        warm INTEGER NOT NULL,
        unmatched INTEGER NOT NULL,
        started REAL NOT NULL,
        seconds REAL NOT NULL,
        cpu_seconds REAL,
        peak_memory INTEGER,
        seed INTEGER,
        hash_seed INTEGER,
        crash INTEGER REFERENCES blobs,
        output INTEGER REFERENCES blobs,
        evidence INTEGER REFERENCES blobs  -- the attempt's other fields
    );
    CREATE INDEX attempts_by_series ON attempts (series, signature);
    -- Totals, with the first crash of each, which stay when attempts are pruned.
    CREATE TABLE counts (
        series INTEGER NOT NULL REFERENCES series,
        outcome TEXT NOT NULL,
        signature TEXT NOT NULL,
        host TEXT NOT NULL,
        count INTEGER NOT NULL,
        unmatched INTEGER NOT NULL,
        warm INTEGER NOT NULL,
        seconds REAL NOT NULL,
        crash INTEGER REFERENCES blobs,
        PRIMARY KEY (series, outcome, signature, host)
    ) WITHOUT ROWID;
    CREATE INDEX counts_by_signature ON counts (signature);
    CREATE TABLE notes (
        series INTEGER NOT NULL REFERENCES series,
        text TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (series, text)
    ) WITHOUT ROWID;
    CREATE TABLE signatures (
        id TEXT PRIMARY KEY,
        title TEXT NOT NULL,
        rules_version INTEGER NOT NULL
    );
    CREATE TABLE aliases (old TEXT PRIMARY KEY, new TEXT NOT NULL);
    CREATE TABLE acknowledgements (
        signature TEXT PRIMARY KEY,
        note TEXT,
        link TEXT,
        time REAL NOT NULL
    );
    -- What an investigation concluded, as JSON.
    CREATE TABLE findings (
        run INTEGER NOT NULL REFERENCES runs,
        history_name TEXT NOT NULL,
        signature TEXT,
        finding TEXT NOT NULL
    )
    """,
    """
    -- The command whose kind of finding it is, where that is not the run's own.
    ALTER TABLE findings ADD COLUMN on_behalf_of TEXT;
    -- Totals for the tests of a series that ran pytest. They stay when attempts are pruned.
    CREATE TABLE suites (
        series INTEGER PRIMARY KEY REFERENCES series,
        attempts INTEGER NOT NULL REFERENCES blobs  -- how often each test passed or failed
    );
    CREATE TABLE test_failures (
        series INTEGER NOT NULL REFERENCES series,
        test TEXT NOT NULL,
        phase TEXT NOT NULL,
        signature TEXT NOT NULL,
        count INTEGER NOT NULL,
        crash INTEGER NOT NULL REFERENCES blobs,
        attempt INTEGER NOT NULL,  -- the first, which may have been pruned
        PRIMARY KEY (series, test, phase, signature)
    ) WITHOUT ROWID
    """,
    """
    -- Failures of a series that take the id of the next crash which fits one of their outlines.
    CREATE TABLE renames (
        series INTEGER NOT NULL REFERENCES series,
        old TEXT NOT NULL,
        attempt INTEGER,  -- the first, which may have been pruned
        outline INTEGER NOT NULL REFERENCES blobs,
        new TEXT  -- once it is known
    );
    CREATE INDEX renames_by_series ON renames (series, old)
    """,
    "-- The tables stay as they are.",
)

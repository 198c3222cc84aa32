-- Lists are JSON arrays, and times are Unix seconds.
CREATE TABLE decisions (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    status        TEXT NOT NULL CHECK (status IN ('proposed', 'awaiting_approval', 'accepted', 'rejected', 'superseded')),
    title         TEXT NOT NULL,
    context       TEXT NOT NULL,
    decision      TEXT NOT NULL,
    alternatives  TEXT NOT NULL,
    consequences  TEXT NOT NULL,
    paths         TEXT NOT NULL,
    tags          TEXT NOT NULL,
    supersedes    TEXT NOT NULL,
    evidence      TEXT NOT NULL,
    pages         TEXT NOT NULL,
    superseded_by INTEGER NOT NULL DEFAULT 0,
    reason        TEXT NOT NULL DEFAULT '',
    updated       INTEGER NOT NULL
) STRICT;
CREATE INDEX decisions_by_title ON decisions (title);

CREATE TABLE events (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    decision INTEGER NOT NULL REFERENCES decisions,
    kind     TEXT NOT NULL,
    actor    TEXT NOT NULL,
    detail   TEXT NOT NULL,
    -- The whole record after the change, as JSON.
    record   TEXT NOT NULL,
    at       INTEGER NOT NULL
) STRICT;
CREATE INDEX events_by_decision ON events (decision, seq);

CREATE TRIGGER events_are_never_changed BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

CREATE TRIGGER settled_text_is_final BEFORE UPDATE ON decisions
WHEN old.status NOT IN ('proposed', 'awaiting_approval')
    AND (old.title, old.context, old.decision, old.alternatives, old.consequences, old.paths, old.tags, old.supersedes, old.evidence, old.pages)
     <> (new.title, new.context, new.decision, new.alternatives, new.consequences, new.paths, new.tags, new.supersedes, new.evidence, new.pages)
BEGIN SELECT RAISE(ABORT, 'a settled decision cannot be edited'); END;

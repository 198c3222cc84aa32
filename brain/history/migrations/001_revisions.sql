CREATE TABLE bodies (
    id      INTEGER PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

-- A revision is the first size bytes of its body, so appending copies nothing.
CREATE TABLE revisions (
    id       INTEGER PRIMARY KEY,
    slug     TEXT NOT NULL,
    revision TEXT NOT NULL,
    body     INTEGER NOT NULL REFERENCES bodies,
    size     INTEGER NOT NULL,
    author   TEXT NOT NULL,
    at       INTEGER NOT NULL
) STRICT;
CREATE INDEX revisions_by_slug ON revisions (slug, id);

CREATE TABLE secrets (
  name    TEXT PRIMARY KEY,
  sealed  BLOB NOT NULL,
  updated INTEGER NOT NULL
) STRICT;

-- One row. It tells a wrong key from a damaged value.
CREATE TABLE key_check (
  id     INTEGER PRIMARY KEY CHECK (id = 1),
  salt   BLOB NOT NULL,
  sealed BLOB NOT NULL
) STRICT;

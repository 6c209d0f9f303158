"""The tables of a gallery's file, and the way to them from each earlier format.

docs/gallery.md describes the format.
"""

APPLICATION_ID = int.from_bytes(b"mien")
FORMAT = 2

SINCE_FORMAT_1 = (
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE crops (
        face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
        points TEXT NOT NULL,
        jpeg BLOB NOT NULL)""",
)

TABLES = (
    "CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE former_names (
        digest BLOB PRIMARY KEY,
        person INTEGER REFERENCES people ON DELETE SET NULL)""",
    "CREATE TABLE folders (path BLOB PRIMARY KEY, search TEXT NOT NULL)",
    """CREATE TABLE photos (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path BLOB UNIQUE,
        stamp TEXT NOT NULL,
        bytes INTEGER NOT NULL,
        device TEXT NOT NULL,
        digest TEXT NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        fingerprint BLOB NOT NULL DEFAULT x'')""",
    "CREATE INDEX photos_by_digest ON photos (digest)",
    """CREATE TABLE faces (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER REFERENCES people ON DELETE CASCADE,
        stranger INTEGER,
        source TEXT NOT NULL DEFAULT '',
        digest TEXT NOT NULL DEFAULT '',
        photo INTEGER REFERENCES photos ON DELETE CASCADE,
        state TEXT CHECK (state IN ('doubted', 'ignored', 'erased', 'gone', 'ignored, gone')),
        cluster INTEGER,
        page INTEGER,
        time REAL,
        place BLOB,
        CHECK (CASE WHEN stranger IS NULL THEN coalesce(person, photo) IS NOT NULL
               ELSE coalesce(person, photo) IS NULL END))""",
    "CREATE INDEX faces_by_person ON faces (person, state, cluster, photo)",
    "CREATE INDEX faces_by_photo ON faces (photo)",
    "CREATE INDEX strangers ON faces (stranger) WHERE stranger IS NOT NULL",
    """CREATE TABLE vectors (
        face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
        model TEXT NOT NULL,
        quality REAL NOT NULL,
        vector BLOB NOT NULL,
        UNIQUE (face, model))""",
    """CREATE TABLE rejections (
        face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        PRIMARY KEY (face, person)) WITHOUT ROWID""",
    "CREATE INDEX rejections_by_person ON rejections (person)",
    """CREATE TABLE tags (
        face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
        digest BLOB NOT NULL,
        PRIMARY KEY (face, digest)) WITHOUT ROWID""",
    """CREATE TABLE guesses (
        face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        named INTEGER NOT NULL,
        score REAL NOT NULL,
        probability REAL NOT NULL)""",
    "CREATE INDEX guesses_by_person ON guesses (person, named, probability)",
    """CREATE TABLE stale (
        id INTEGER PRIMARY KEY AUTOINCREMENT, face INTEGER, person INTEGER)""",
)

REVISE = "UPDATE settings SET value = random() WHERE key = 'revision'"
SCANNED = "EXISTS (SELECT 1 FROM photos)"

TRIGGERS = (
    # `revision` changes with whatever a recognizer is made from. `stale` notes the faces whose
    # labels have changed, and the people who have lost one, until the guesses have followed.
    f"CREATE TRIGGER renamed AFTER UPDATE ON people BEGIN {REVISE}; END",
    f"""CREATE TRIGGER added AFTER INSERT ON faces BEGIN
        {REVISE} AND coalesce(new.person, new.stranger) IS NOT NULL;
        INSERT INTO stale (face) SELECT new.id WHERE {SCANNED}; END""",
    f"""CREATE TRIGGER deleted AFTER DELETE ON faces
        WHEN coalesce(old.person, old.stranger) IS NOT NULL BEGIN {REVISE};
        INSERT INTO stale (person) SELECT old.person WHERE {SCANNED}; END""",
    f"""CREATE TRIGGER labelled AFTER UPDATE OF person, state ON faces
        WHEN new.person IS NOT old.person OR new.state IS NOT old.state BEGIN
        {REVISE} AND coalesce(new.person, old.person) IS NOT NULL;
        DELETE FROM guesses WHERE face = new.id;
        INSERT INTO stale (face, person) SELECT new.id, old.person WHERE {SCANNED}; END""",
    """CREATE TRIGGER rejected AFTER INSERT ON rejections BEGIN
        INSERT INTO stale (face) VALUES (new.face); END""",
    """CREATE TRIGGER unrejected AFTER DELETE ON rejections BEGIN
        INSERT INTO stale (face) VALUES (old.face); END""",
)

FINISH = (
    *TRIGGERS,
    "INSERT INTO settings VALUES ('revision', random())",
    """INSERT INTO settings VALUES ('identity', '"' || hex(randomblob(16)) || '"')""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)

CREATE = (*SINCE_FORMAT_1, *TABLES, *FINISH)

MIGRATIONS = {
    # Format 1's vectors have no quality, so they are made again from the crops, which stay put.
    1: (
        "DROP TABLE vectors",
        "DROP INDEX faces_by_person",
        "DELETE FROM settings WHERE key = 'calibration'",
        "ALTER TABLE people RENAME TO people_1",
        "ALTER TABLE faces RENAME TO faces_1",
        *TABLES,
        "UPDATE sqlite_sequence SET name = 'faces' WHERE name = 'faces_1'",
        "INSERT INTO people SELECT id, name FROM people_1",
        """INSERT INTO faces (id, person, stranger, source, digest)
            SELECT id, person, stranger, source, digest FROM faces_1""",
        "DROP TABLE faces_1",
        "DROP TABLE people_1",
        *FINISH,
    ),
}
"""For each earlier format, the statements that make it the present one."""

// Package alters lets a server judge what locktop foresees of an ALTER.
package alters

import (
	"math/rand/v2"
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// Trial is one statement, and those that make its table. They all run on one connection.
type Trial struct {
	Setup []string
	// Earlier are statements of the same file, which have not run when locktop is asked.
	Earlier   []string
	Statement string
}

const columns = `id INT NOT NULL, n INT, m INT NOT NULL DEFAULT 0, name VARCHAR(40), code VARCHAR(20) NOT NULL DEFAULT '', long_name VARCHAR(300),
	body TEXT, kind ENUM('a','b'), flags SET('a','b','c','d','e','f','g','h'), price DECIMAL(10,2), at DATETIME, letter CHAR(2), ref INT`

var (
	keys   = []string{", PRIMARY KEY (id)", ", PRIMARY KEY (id)", ", PRIMARY KEY (id)", ", PRIMARY KEY (id, code)", ", UNIQUE KEY one (id)", ""}
	extras = []string{
		", KEY by_name (name)", ", KEY by_n (n, m)", ", FULLTEXT KEY words (body)", ", FULLTEXT KEY names (long_name)", ", twice INT AS (m * 2) VIRTUAL",
		", kept INT AS (m + 1) STORED", ", CONSTRAINT fk FOREIGN KEY (ref) REFERENCES parent (id)", ", CONSTRAINT positive CHECK (price > 0)",
		", CONSTRAINT fk FOREIGN KEY (ref) REFERENCES parent (id) ON DELETE CASCADE", ", place POINT NOT NULL, SPATIAL KEY near (place)",
		", old VARCHAR(30) CHARACTER SET latin1", ", UNIQUE KEY by_code (id, code)",
	}
	charsets = []string{"CHARSET=utf8mb4", "CHARSET=utf8mb4", "CHARSET=utf8mb4 COLLATE=utf8mb4_bin", "CHARSET=utf8", "CHARSET=latin1"}
	layouts  = []string{
		"", "", "", "", "", "", "", "", "ROW_FORMAT=COMPRESSED", "ROW_FORMAT=REDUNDANT", "ENGINE=MyISAM", "PARTITION BY HASH (id) PARTITIONS 2",
		"PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (20))",
	}
	clauses = strings.Split(strings.ReplaceAll(`ADD x INT; ADD COLUMN x VARCHAR(10) NOT NULL DEFAULT 'a' AFTER n; ADD y TEXT FIRST; ADD y JSON; ADD z INT UNIQUE
ADD z TIMESTAMP DEFAULT CURRENT_TIMESTAMP; ADD z CHAR(36) DEFAULT (UUID()); ADD z INT DEFAULT (1); ADD (x INT, y INT); ADD z INT AUTO_INCREMENT UNIQUE
ADD v INT AS (m + 2) VIRTUAL; ADD v INT AS (m + 2) VIRTUAL AFTER n; ADD v INT AS (m + 2) STORED; ADD x INT CHECK (x > 0)
DROP n; DROP COLUMN at; DROP name; DROP body; DROP twice; DROP kept; DROP code; DROP id
MODIFY n BIGINT; MODIFY n INT NOT NULL; MODIFY n INT(5) DEFAULT 3 COMMENT 'it''s'; MODIFY n INTEGER UNSIGNED; MODIFY m INT NULL; MODIFY n INT AFTER at
MODIFY id INT NOT NULL AUTO_INCREMENT; MODIFY id INT; MODIFY id BIGINT NOT NULL; MODIFY at DATETIME(6); MODIFY at DATETIME NOT NULL; MODIFY at TIMESTAMP NULL
MODIFY name VARCHAR(60); MODIFY name VARCHAR(70); MODIFY name VARCHAR(300); MODIFY name VARCHAR(20); MODIFY code VARCHAR(100) NOT NULL; MODIFY code VARCHAR(25)
MODIFY long_name VARCHAR(500); MODIFY long_name TEXT; MODIFY body MEDIUMTEXT; MODIFY body TEXT NOT NULL; MODIFY letter CHAR(4); MODIFY old VARCHAR(30)
MODIFY name VARCHAR(40) CHARACTER SET utf8mb4; MODIFY name VARCHAR(40) COLLATE utf8mb4_unicode_ci; MODIFY name VARCHAR(40) BINARY; MODIFY ref INT NOT NULL
MODIFY kind ENUM('a','b','c'); MODIFY kind ENUM('z','a','b'); MODIFY kind ENUM('a'); MODIFY flags SET('a','b','c','d','e','f','g','h','i')
MODIFY price DECIMAL(12,2); MODIFY price NUMERIC(10,2) DEFAULT 1; MODIFY twice INT AS (m * 3) VIRTUAL; MODIFY n INT ZEROFILL
CHANGE n amount INT; CHANGE name title VARCHAR(50); CHANGE ref parent_id INT; RENAME COLUMN at TO made; RENAME COLUMN id TO pk; CHANGE at made DATE
ALTER n SET DEFAULT 4; ALTER COLUMN m DROP DEFAULT; ADD INDEX i (at); ADD UNIQUE u (m); ADD KEY p (body(10)); ADD UNIQUE h (body); ADD INDEX f ((n + 1))
ADD FULLTEXT ft (name); ADD INDEX on_twice (twice); DROP INDEX by_name; DROP KEY one; DROP INDEX words; RENAME INDEX by_n TO by_nm; ALTER INDEX by_n INVISIBLE
DROP PRIMARY KEY; ADD PRIMARY KEY (id); ADD PRIMARY KEY (n); DROP PRIMARY KEY, ADD PRIMARY KEY (id, m); ADD CONSTRAINT c CHECK (m >= 0); DROP CONSTRAINT positive
ADD CONSTRAINT fk2 FOREIGN KEY (n) REFERENCES parent (id); DROP FOREIGN KEY fk; ENGINE=InnoDB; ENGINE=MyISAM; FORCE; ROW_FORMAT=DYNAMIC; KEY_BLOCK_SIZE=8
AUTO_INCREMENT=100; COMMENT='new'; STATS_PERSISTENT=1; DEFAULT CHARSET=latin1; CONVERT TO CHARACTER SET utf8mb4; CONVERT TO CHARACTER SET latin1
CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci; RENAME TO renamed; PARTITION BY KEY (id) PARTITIONS 3; REMOVE PARTITIONING
ADD PARTITION (PARTITION p2 VALUES LESS THAN (30)); ADD PARTITION PARTITIONS 1; DROP PARTITION p0; COALESCE PARTITION 1`, "\n", "; "), "; ")
	settings = []string{"SET foreign_key_checks = 0", "SET sql_mode = ''"}
)

// Generate is the same for the same seed. The server refuses some of them outright.
func Generate(seed uint64) Trial {
	random := rand.New(rand.NewPCG(seed, 38))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	table := "CREATE TABLE t (" + columns + pick(keys)
	for _, at := range random.Perm(len(extras))[:random.IntN(4)] {
		table += extras[at]
	}
	trial := Trial{Setup: []string{"CREATE TABLE parent (id INT PRIMARY KEY)", table + ") " + pick(charsets) + " " + pick(layouts)}}
	// A copy counts this row as changed, which shows one that MariaDB makes in spite of the ALGORITHM.
	values := map[bool]string{true: ", place = POINT(1, 1)"}[strings.Contains(table, "place")]
	trial.Setup = append(trial.Setup, "INSERT INTO parent VALUES (1)", "INSERT INTO t SET id = 1, n = 1, name = '', body = '', at = NOW(), ref = 1"+values)
	switch random.IntN(10) {
	case 0:
		trial.Setup = append(trial.Setup, "CREATE TABLE child (t_id INT, FOREIGN KEY (t_id) REFERENCES t (id))")
	case 1:
		trial.Earlier = []string{pick(settings)}
	case 2:
		trial.Earlier = []string{"ALTER TABLE t " + pick(clauses)}
	}
	own := []string{pick(clauses)}
	if random.IntN(3) == 0 {
		own = slices.Compact(append(own, pick(clauses)))
	}
	trial.Statement = "ALTER TABLE t " + sqltext.JoinClauses(own...)
	return trial
}

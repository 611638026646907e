package footprint_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
)

func TestMain(m *testing.M) { os.Exit(labtest.Share(m)) }

var tables = []string{
	"CREATE TABLE digits (d INT PRIMARY KEY)",
	"CREATE TABLE author (id INT PRIMARY KEY, mail INT NOT NULL UNIQUE, town INT, age INT, KEY (town))",
	"CREATE TABLE book (id INT PRIMARY KEY, author INT, price INT, CONSTRAINT wrote FOREIGN KEY (author) REFERENCES author (id) ON DELETE CASCADE)",
	"CREATE TABLE loan (id INT PRIMARY KEY, book INT, CONSTRAINT lent FOREIGN KEY (book) REFERENCES book (id) ON DELETE SET NULL)",
	"CREATE TABLE tally (id INT PRIMARY KEY, n INT)",
	"CREATE TRIGGER counted AFTER INSERT ON loan FOR EACH ROW UPDATE tally SET n = n + 1 WHERE id = 2",
	"CREATE VIEW writers AS SELECT id, age FROM author",
}

var rows = []string{
	"INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)", "INSERT INTO tally VALUES (2, 0), (4, 0)",
	"INSERT INTO author SELECT 2 * n + 2, 2 * n + 2, 2 * n + 2, n FROM " + lab.Numbers(3),
	"INSERT INTO book SELECT id, id, 5 FROM author", "INSERT INTO loan SELECT id, id FROM author", "ANALYZE TABLE author, book, loan",
}

// statement has even keys for rows that are there, and odd ones for gaps.
func statement(random *rand.Rand) string {
	pick := func(forms ...string) string { return forms[random.IntN(len(forms))] }
	there, missing := 2+2*random.IntN(3), 1+2*random.IntN(3)
	key := fmt.Sprint([]int{there, there, missing}[random.IntN(3)])
	where := " WHERE " + strings.ReplaceAll(pick("id = @", "mail = @", "town = @", "age = @", "id BETWEEN @ AND 8", "town IN (@, 8)"), "@", key)
	return pick(
		"SELECT * FROM author"+where+pick("", " FOR UPDATE", " LOCK IN SHARE MODE"),
		"UPDATE author SET "+pick("age = age + 1", "town = 7")+where,
		"DELETE FROM "+pick("author"+where, "book WHERE id = "+key, "book WHERE author = "+key, "loan WHERE id = "+key),
		fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", pick("book (id, author)", "loan", "tally"), 2*missing+1, there),
		fmt.Sprintf("%s INTO author VALUES (%s, %d, 1, 1)", pick("INSERT IGNORE", "REPLACE"), key, there),
		fmt.Sprintf("INSERT INTO author VALUES (%s, %d, 1, 1) ON DUPLICATE KEY UPDATE age = 3", key, there),
		pick("UPDATE writers SET age = 1 WHERE id = "+key, fmt.Sprintf("UPDATE book SET author = %d WHERE id = %s", there, key)),
		pick("INSERT INTO tally SELECT id + 5000, age FROM author"+where, "UPDATE book JOIN author ON author.id = book.author SET price = 1 WHERE book.id = "+key),
	)
}

type trial struct {
	*lab.Stage
	random  *rand.Rand
	session footprint.Session
}

func trialOn(t *testing.T, server *lab.Server) *trial {
	stage := server.NewStageOf([]string{"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop"})
	t.Cleanup(func() { labtest.Check(t, stage.Close()) })
	stage.Do("SET GLOBAL log_bin_trust_function_creators = 1")
	stage.Connect("app", slices.Concat(tables, rows)...).Leave()
	stage.Do("SET GLOBAL log_bin_trust_function_creators = DEFAULT")
	known := &catalog.Catalog{}
	for _, sql := range tables {
		known.Apply(sqltext.Parse(sql, false), "shop")
	}
	dialect := footprint.Dialect{MariaDB: server.Version == "mariadb", MySQL8: server.IsMySQL8()}
	return &trial{stage, rand.New(rand.NewPCG(1, 2)), footprint.Session{Dialect: dialect, Catalog: known, Schema: "shop"}}
}

func (tr *trial) begin(client *lab.Session) footprint.Footprint {
	tr.session.Isolation = sqltext.Isolations[1+tr.random.IntN(3)]
	client.Run("SET TRANSACTION ISOLATION LEVEL "+tr.session.Isolation, "BEGIN")
	return footprint.Of(sqltext.Parse(statement(tr.random), false), tr.session)
}

func rounds() int { return map[bool]int{false: 150, true: 3000}[labtest.Full()] }

func TestTheServerListsWhatTheFootprintClaims(t *testing.T) {
	labtest.Each(t, labtest.Usually("8.4"), nil, func(t *testing.T, server *lab.Server) {
		if !server.IsMySQL8() {
			return // it lists only the locks that somebody waits for
		}
		tr := trialOn(t, server)
		client := tr.Connect("app")
		// InnoDB's purge and statistics take locks of their own meanwhile.
		thread := fmt.Sprintf("PS_THREAD_ID(%v)", client.ID)
		for range rounds() {
			f := tr.begin(client)
			if client.Send(f.Text) == nil {
				compareRowLocks(t, f, tr.Pairs("SELECT DISTINCT CONCAT_WS(' ', object_name, index_name, lock_mode), '' "+
					"FROM performance_schema.data_locks WHERE lock_type = 'RECORD' AND thread_id = "+thread))
				compareMetadata(t, f, tr.Pairs("SELECT object_name, MAX(lock_type) FROM performance_schema.metadata_locks "+
					"WHERE object_schema = 'shop' AND object_type = 'TABLE' AND owner_thread_id = "+thread+" GROUP BY 1"))
			}
			client.Run("ROLLBACK")
		}
	})
}

func compareRowLocks(t *testing.T, f footprint.Footprint, listed map[string]string) {
	t.Helper()
	claims := f.Claims()
	for lock := range listed {
		parts := strings.Fields(lock)
		mode := lockmode.InnoDB(parts[2])
		covers := func(c footprint.Claim) bool {
			sameIndex := c.Index == parts[1] || !c.Certainty.IsSure() && c.Span <= footprint.Scan
			// A new entry inherits the gap locks of its neighbour.
			return c.Table == "shop."+parts[0] && sameIndex && (!c.Shared || !mode.Exclusive()) && (c.Gaps || mode.RecordOnly() || c.Span >= footprint.NewEntry)
		}
		if !slices.ContainsFunc(claims, covers) {
			t.Errorf("%s, at %s: the server has %s, and no claim is for it", f.Text, f.Isolation, lock)
		}
	}
	for _, c := range claims {
		isListed := false
		for lock := range listed {
			isListed = isListed || strings.HasPrefix("shop."+lock, c.Table+" "+c.Index+" "+map[bool]string{true: "S", false: "X"}[c.Shared])
		}
		if c.Certainty.IsSure() && c.Gaps && !isListed {
			t.Errorf("%s, at %s: it is sure of a lock in %s of %s, and the server has only %v", f.Text, f.Isolation, c.Index, c.Table, listed)
		}
	}
}

func compareMetadata(t *testing.T, f footprint.Footprint, listed map[string]string) {
	t.Helper()
	if len(listed) == 0 {
		t.Errorf("%s: the server lists no metadata lock", f.Text)
	}
	for table, mode := range listed {
		covers := func(l footprint.MetadataLock) bool {
			return l.Name == "shop."+table && (mode != string(lockmode.SharedWrite) || l.Mode == lockmode.SharedWrite)
		}
		if !slices.ContainsFunc(f.Metadata(), covers) {
			t.Errorf("%s: the server has %s on %s, and the footprint only %v", f.Text, mode, table, f.Metadata())
		}
	}
}

func TestStatementsWaitOnlyWhereTheirFootprintsConflict(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		tr := trialOn(t, server)
		first, second := tr.Connect("app"), tr.Connect("app")
		waited, apart := 0, 0
		for range rounds() {
			a, b := tr.begin(first), tr.begin(second)
			failure := first.Send(a.Text)
			// InnoDB's status lists a waiter only once it has written.
			waits := second.Run("UPDATE digits SET d = d WHERE d = 0").Waits(b.Text)
			conflicts := slices.ContainsFunc(a.Claims(), func(x footprint.Claim) bool {
				return slices.ContainsFunc(b.Claims(), func(y footprint.Claim) bool { return x.Table == y.Table && (!x.Shared || !y.Shared) })
			})
			switch {
			case waits && !conflicts:
				t.Errorf("%s, at %s, waits for %s, at %s (%v)", b.Text, b.Isolation, a.Text, a.Isolation, failure)
			case waits:
				waited++
			case !conflicts:
				apart++
			}
			first.Run("ROLLBACK")
			_ = second.Result() // such as a duplicate key
			second.Run("ROLLBACK")
		}
		if waited == 0 || apart == 0 {
			t.Errorf("%d pairs waited and %d were apart, which proves nothing", waited, apart)
		}
	})
}

package foresight

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"locktop/internal/lab"
)

var forum = []string{
	"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop",
	"CREATE TABLE shop.digits (d INT PRIMARY KEY)", "INSERT INTO shop.digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)",
	"CREATE TABLE shop.member (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE, points INT NOT NULL)",
	"INSERT INTO shop.member SELECT n + 1, CONCAT('m', n + 1), 0 FROM " + lab.Numbers(2),
	"CREATE TABLE shop.topic (id INT PRIMARY KEY, board INT NOT NULL, views INT NOT NULL, KEY (board))",
	"INSERT INTO shop.topic SELECT n + 1, n + 1, 0 FROM " + lab.Numbers(2),
	"CREATE TABLE shop.post (id INT AUTO_INCREMENT PRIMARY KEY, topic_id INT NOT NULL, FOREIGN KEY (topic_id) REFERENCES shop.topic (id))",
	"CREATE TABLE shop.draft (id INT PRIMARY KEY, body INT)",
}

// moves are what a transaction can do. In them, @a and @b are two of a few keys, and @new is one that no row has.
var moves = []string{
	"UPDATE member SET points = points + 1 WHERE id = @a",
	"UPDATE member SET points = points + 1 WHERE id = @b",
	"UPDATE member SET points = points + 1 WHERE id IN (@a, @b)",
	"SELECT points FROM member WHERE id = @a FOR UPDATE",
	"SELECT points FROM member WHERE id = @a LOCK IN SHARE MODE",
	"SELECT points FROM member WHERE id = @b",
	"UPDATE member SET points = 0 WHERE name = 'm@a'",
	"UPDATE topic SET views = views + 1 WHERE id = @a",
	"UPDATE topic SET views = views + 1 WHERE id = @b",
	"UPDATE topic SET views = views + 1 WHERE board = @b",
	"INSERT INTO topic VALUES (@a, @a, 0) ON DUPLICATE KEY UPDATE views = views + 1",
	"INSERT INTO post (topic_id) VALUES (@a)",
	"SELECT body FROM draft WHERE id = @new FOR UPDATE; INSERT INTO draft VALUES (@new, 0)",
	"INSERT INTO draft VALUES (-@new, 0); UPDATE draft SET body = 1 WHERE id = -@new",
	"SELECT id FROM member WHERE id = 50 FOR UPDATE",
}

// Program is one or two kinds of transaction.
type Program struct {
	seed      uint64
	isolation string
	// sorted is set where @a is always below @b.
	sorted bool
	kinds  [][]string
}

// NewProgram is the same for the same seed.
func NewProgram(seed uint64) Program {
	random := rand.New(rand.NewPCG(seed, 37))
	p := Program{seed: seed, isolation: []string{"REPEATABLE READ", "READ COMMITTED"}[random.IntN(3)/2], sorted: random.IntN(2) == 0}
	for range 1 + random.IntN(2) {
		var statements []string
		for _, move := range random.Perm(len(moves))[:2+random.IntN(2)] {
			statements = append(statements, strings.Split(moves[move], "; ")...)
		}
		p.kinds = append(p.kinds, statements)
	}
	return p
}

func (p Program) String() string {
	return fmt.Sprintf("program %d (%s, sorted %t) %q", p.seed, p.isolation, p.sorted, p.kinds)
}

// run is one transaction. A deadlock ends it.
func (p Program) run(client *lab.Session, random *rand.Rand, fresh *atomic.Int64, pause time.Duration) {
	keys := random.Perm(3)
	a, b := keys[0]+1, keys[1]+1
	if p.sorted {
		a, b = min(a, b), max(a, b)
	}
	values := strings.NewReplacer("@a", strconv.Itoa(a), "@b", strconv.Itoa(b), "@new", strconv.FormatInt(fresh.Add(1), 10))
	err := client.Send("BEGIN")
	for _, statement := range p.kinds[random.IntN(len(p.kinds))] {
		if err == nil {
			err = client.Send(values.Replace(statement))
			time.Sleep(pause)
		}
	}
	_ = client.Send(map[bool]string{true: "COMMIT", false: "ROLLBACK"}[err == nil]) // a failure shows in the next
}

// JudgeProgram logs a few dozen of its transactions, and then has five clients run it for some time.
func JudgeProgram(ctx context.Context, on *lab.Server, p Program, length time.Duration) (Verdict, error) {
	stage, fresh := on.NewStageOf(forum), &atomic.Int64{}
	connect := func() *lab.Session {
		return stage.Connect("app", "SET SESSION TRANSACTION ISOLATION LEVEL "+p.isolation)
	}
	path, err := Log(on, func(func() error) error {
		client, random := connect(), rand.New(rand.NewPCG(p.seed, 0))
		for n := 0; n < 40 && stage.Err == nil; n++ {
			p.run(client, random, fresh, 0)
		}
		return stage.Err
	})
	if err != nil {
		return Verdict{}, errors.Join(err, stage.Close())
	}
	risks, err := Audit(ctx, on, path)
	happened, failure := deadlocksDuring(on, func() error {
		var clients sync.WaitGroup
		for n := range uint64(5) {
			client, random := connect(), rand.New(rand.NewPCG(p.seed, n+1))
			if stage.Err == nil {
				clients.Go(func() {
					for began := time.Now(); time.Since(began) < length; {
						p.run(client, random, fresh, time.Duration(random.IntN(1000))*time.Microsecond)
					}
				})
			}
		}
		clients.Wait()
		return stage.Close()
	})
	return verdictOf(p.String(), risks, happened), errors.Join(err, failure)
}

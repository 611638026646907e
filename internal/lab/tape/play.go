package tape

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"locktop/internal/connect"
	"locktop/internal/link"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/server"
	"locktop/model"
	"locktop/source"
)

// Played is what locktop made of a tape.
type Played struct {
	Memory *recording.Memory
	// Holders are the answers to that question, and Refusals its errors.
	Holders  []model.Holders
	Refusals []string
	// Missing are the statements that the tape has no answer to.
	Missing []string
}

// player answers from the look that is under way.
type player struct {
	tape   *Tape
	left   []Exchange
	played Played
}

// Play takes a tape through the source and the monitor. It sleeps, so it is for a synctest bubble.
func Play(ctx context.Context, t *Tape) (Played, error) {
	p := &player{tape: t, played: Played{Memory: &recording.Memory{}}}
	c, err := connect.New(connect.Settings{Host: "127.0.0.1", Port: 3306})
	if err != nil {
		return p.played, err
	}
	c.Address = "db1:3306"
	c.Connector = connector{c.Connector, func(context.Context) (answerer, io.Closer, error) { return p.answer, io.NopCloser(nil), nil }}
	p.begin(t.Looks[0])
	l, err := link.Open(ctx, c, false)
	if err != nil {
		return p.played, err
	}
	defer l.Close()
	l.Slack = time.Minute
	live := server.SourceOf(l)
	m := monitor.New(live, monitor.Options{
		Interval: time.Second, Memory: p.played.Memory, AlwaysSample: t.AlwaysSample, KillLog: os.DevNull, By: "dba@bastion",
	})
	for _, look := range t.Looks[1:] {
		p.begin(look)
		if err := p.take(ctx, look, m, live); err != nil {
			return p.played, fmt.Errorf("the %s at %v: %w", look.Call, look.At, err)
		}
	}
	return p.played, nil
}

func (p *player) begin(look Look) {
	p.left = slices.Clone(look.Exchanges)
	p.sleepUntil(look.At)
}

func (p *player) sleepUntil(at time.Duration) { time.Sleep(time.Until(p.tape.Start.Add(at))) }

func (p *player) take(ctx context.Context, look Look, m *monitor.Monitor, live source.Live) error {
	switch look.Call {
	case Poll:
		return m.Poll(ctx)
	case Sample:
		return m.Sample(ctx)
	case Holders:
		if holders, err := live.Holders(ctx, look.Targets); err == nil {
			p.played.Holders = append(p.played.Holders, holders)
		} else {
			p.played.Refusals = append(p.played.Refusals, err.Error())
		}
		return nil
	}
	shown, err := p.played.Memory.Reading(look.Poll)
	if err != nil {
		return err
	}
	switch targets := targetsIn(shown, look.Targets); look.Call {
	case Kill:
		m.KillSome(ctx, targets, look.Mode)
	case Details:
		m.Details(ctx, targets[0])
	default:
		m.Explain(ctx, targets[0])
	}
	return nil
}

// Withheld is the error of a statement that a tape does not answer.
var Withheld = &mysql.MySQLError{Number: 1105, Message: "it is not on the tape"}

func (p *player) answer(_ context.Context, query string, args []driver.NamedValue) (Exchange, error) {
	key := keyOf(query, args)
	at := slices.IndexFunc(p.left, func(e Exchange) bool { return e.SQL == key })
	if at < 0 {
		p.played.Missing = append(p.played.Missing, key)
		return Exchange{Err: Withheld}, nil
	}
	e := p.left[at]
	p.left = slices.Delete(p.left, at, at+1)
	p.sleepUntil(e.Done)
	return withNonce(e, anyNonce, nonce.FindString(query)), nil
}

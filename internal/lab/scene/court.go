package scene

import (
	"context"
	"fmt"
	"time"

	"locktop/internal/connect"
	"locktop/internal/lab"
	"locktop/internal/link"
	"locktop/source"
	"locktop/source/mysql"
)

// Court is a server on which scenes are judged, and locktop watching it.
type Court struct {
	*lab.Server

	proxy *lab.Proxy
	link  *link.Link
	// untouched is set while the schema is as it was built.
	untouched bool
}

// Open starts a server of the version.
func Open(ctx context.Context, version string) (*Court, error) {
	server, err := lab.Start(version, Options...)
	if err != nil {
		return nil, err
	}
	c := &Court{Server: server}
	if c.proxy, err = lab.NewProxy(server.Port); err != nil {
		c.Close()
		return nil, err
	}
	c.proxy.Rewrite(AsDefault(version))
	settings := server.Settings()
	settings.Port = c.proxy.Port
	connector, err := connect.New(settings)
	if err == nil {
		c.link, err = link.Open(ctx, connector, false)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close stops the server.
func (c *Court) Close() {
	if c.link != nil {
		c.link.Close()
	}
	if c.proxy != nil {
		c.proxy.Close()
	}
	c.Stop()
}

// Trial judges a staged scene.
type Trial func(*Playing, source.Live) Verdict

// Roots is the trial of a reading's waiters and roots.
func (c *Court) Roots(ctx context.Context) Trial {
	return func(p *Playing, live source.Live) Verdict {
		return p.Judge(ctx, live, c.Version == "5.7" || c.Version == lab.MariaDB)
	}
}

// Try stages a scene for a locktop that remembers nothing, and judges it.
func (c *Court) Try(ctx context.Context, scene Scene, trial Trial) (Verdict, error) {
	c.proxy.Statements() // so that its log does not grow
	p := c.Play(scene)
	verdict := trial(p, mysql.New(c.link))
	verdict.sent = p.sent
	if err := p.Close(); err != nil {
		return verdict, err
	}
	err := c.judgeStatements(ctx, &verdict)
	return verdict, err
}

// TrySeed also shrinks a scene that fails, and puts its seed and steps in the verdict's detail.
func (c *Court) TrySeed(ctx context.Context, seed uint64, trial Trial) (Verdict, error) {
	verdict, err := c.Try(ctx, Random(seed), trial)
	if verdict.Misranked && verdict.Fault == "" {
		verdict.Detail = fmt.Sprintf("seed %d: %s\n    %s", seed, verdict.Detail, verdict.sent)
	}
	if err != nil || verdict.Fault == "" {
		return verdict, err
	}
	deadline := time.Now().Add(30 * time.Second) // a scene in which the server spins is slow to settle
	shortest := Shrink(Random(seed), func(shorter Scene) bool {
		if time.Now().After(deadline) {
			return false
		}
		again, err := c.Try(ctx, shorter, trial)
		if err == nil && again.Fault == verdict.Fault {
			verdict.Detail = again.Detail
		}
		return err == nil && again.Fault == verdict.Fault
	})
	verdict.Detail = fmt.Sprintf("seed %d: %s: %s\n    %s", seed, verdict.Fault, verdict.Detail, shortest)
	return verdict, nil
}

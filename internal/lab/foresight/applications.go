package foresight

import (
	"context"
	"errors"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
)

// Application is one way to run one.
type Application struct {
	Name  string
	start func(on *lab.Server, clients int) (stop func() error, err error)
}

// Applications are the packaged ones, in each mode in which nobody hangs, and the shops.
func Applications() (all []Application) {
	for _, p := range apps.Packages {
		for _, mode := range p.Modes[1:] {
			all = append(all, Application{p.Name + "-" + string(mode), func(on *lab.Server, clients int) (func() error, error) {
				_, stop, err := p.Start(on, apps.Load{Mode: mode, Clients: clients})
				return stop, err
			}})
		}
	}
	for _, shop := range apps.Libraries() {
		all = append(all, Application{shop.Name, func(on *lab.Server, clients int) (func() error, error) {
			if err := shop.Install(); err != nil {
				return nil, err
			}
			running, err := shop.Start(on, clients, 0)
			if err != nil {
				return nil, err
			}
			return running.Stop, nil
		}})
	}
	return all
}

// LogOf runs it from one client for some time.
func (a Application) LogOf(on *lab.Server, length time.Duration) (path string, err error) {
	return Log(on, func(again func() error) error {
		stop, err := a.start(on, 1)
		if err != nil {
			return err
		}
		err = again() // so that its installation is left out
		time.Sleep(length)
		return errors.Join(err, stop())
	})
}

// Judge logs it from one client, and then runs it from six.
func (a Application) Judge(ctx context.Context, on *lab.Server, length time.Duration) (Verdict, error) {
	path, err := a.LogOf(on, length)
	if err != nil {
		return Verdict{}, err
	}
	risks, err := Audit(ctx, on, path)
	happened, failure := deadlocksDuring(on, func() error {
		stop, err := a.start(on, 6)
		if err != nil {
			return err
		}
		time.Sleep(length)
		return stop()
	})
	return verdictOf(a.Name, risks, happened), errors.Join(err, failure)
}

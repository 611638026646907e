package labtest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"locktop/internal/lab"
)

// A server takes seconds to start. So one that a test has left as it found it goes to the next test that wants the same.
var pool struct {
	sync.Mutex
	open bool
	idle map[string][]*lab.Server
}

// Share runs a package's tests with servers shared among them.
func Share(m *testing.M) (exitCode int) {
	pool.open, pool.idle = true, map[string][]*lab.Server{}
	code := m.Run()
	for _, servers := range pool.idle {
		for _, server := range servers {
			server.Stop()
		}
	}
	return code
}

// Start gives a test a server to itself, until it ends.
func Start(t testing.TB, version string, options ...string) *lab.Server {
	t.Helper()
	Require(t, version)
	if version != lab.MariaDB { // MySQL has these on by default
		options = slices.DeleteFunc(slices.Clone(options), func(option string) bool { return slices.Contains(lab.WithHistory, option) })
	}
	key := fmt.Sprint(version, options)
	server := takeIdle(key)
	if server == nil {
		var err error
		server, err = lab.Start(version, options...)
		Check(t, err)
	}
	before, _ := server.State() // one that cannot say is not used again
	t.Cleanup(func() {
		if !pool.open || t.Failed() || server.Clear() != nil {
			server.Stop()
			return
		}
		if after, err := server.State(); err != nil || after != before {
			server.Stop()
			return
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle[key] = append(pool.idle[key], server)
	})
	return server
}

func takeIdle(key string) *lab.Server {
	pool.Lock()
	defer pool.Unlock()
	servers := pool.idle[key]
	if len(servers) == 0 {
		return nil
	}
	pool.idle[key] = servers[1:]
	return servers[0]
}

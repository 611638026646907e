// Package labtest gives tests the lab's servers.
package labtest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"locktop/internal/connect"
	"locktop/internal/lab"
	"locktop/internal/link"
)

// Require fails the test when the server is not installed. With -short it skips the test.
func Require(t testing.TB, version string) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real server")
	}
	if !lab.Installed(version) {
		t.Fatalf("server %s is not installed; run %s, or test with -short", version, lab.InstallCommand)
	}
}

// Each runs a parallel subtest on a server of each version.
func Each(t *testing.T, versions []string, options []string, test func(*testing.T, *lab.Server)) {
	t.Helper()
	t.Parallel()
	EachAlone(t, versions, options, test)
}

// EachAlone is for a test that goes by the clock. No other test of its package runs meanwhile.
func EachAlone(t *testing.T, versions []string, options []string, test func(*testing.T, *lab.Server)) {
	t.Helper()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, version, options...))
		})
	}
}

// Stage is a fresh schema whose connections end with the test.
func Stage(t testing.TB, server *lab.Server) *lab.Stage {
	t.Helper()
	stage := server.NewStage()
	Check(t, stage.Err)
	t.Cleanup(func() {
		if err := stage.Close(); err != nil {
			t.Error(err)
		}
	})
	return stage
}

// Play stages a named incident, or skips the test where the server cannot have it.
func Play(t testing.TB, server *lab.Server, name string) (*lab.Stage, lab.Truth) {
	t.Helper()
	incident := lab.Find(name)
	if slices.Contains(incident.Without, server.Version) {
		t.Skipf("%s has no such lock", server.Version)
	}
	stage := Stage(t, server)
	truth := incident.Play(stage)
	Check(t, stage.Err)
	return stage, truth
}

// Proxy stands before the server until the test ends. The settings reach the server through it.
func Proxy(t testing.TB, server *lab.Server) (*lab.Proxy, connect.Settings) {
	t.Helper()
	proxy, err := lab.NewProxy(server.Port)
	Check(t, err)
	t.Cleanup(proxy.Close)
	settings := server.Settings()
	settings.Port = proxy.Port
	return proxy, settings
}

// Link connects as locktop does, until the test ends.
func Link(t testing.TB, settings connect.Settings) *link.Link {
	t.Helper()
	connector, err := connect.New(settings)
	Check(t, err)
	l, err := link.Open(t.Context(), connector, true)
	Check(t, err)
	t.Cleanup(l.Close)
	return l
}

// Check stops the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test unless the text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Lacks fails the test if the text holds any part.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%s", part, text)
		}
	}
}

// Full reports whether to run the whole matrix, which "lab matrix" does and which takes too long for every run.
func Full() bool { return os.Getenv(lab.FullMatrix) != "" }

// Families is one server of each family, for a test of what the releases of a family have in common. The matrix has them all.
func Families() []string { return Usually("5.7", "8.4", lab.MariaDB) }

// Usually is the servers that stand for the others outside the matrix.
func Usually(versions ...string) []string {
	if Full() {
		return lab.Versions
	}
	return versions
}

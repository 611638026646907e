package lab_test

import (
	"testing"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

// locktop reports the kills that it sees, so the lab must send none of its own accord.
func TestOnlyAClientInAStatementIsKilledAsItLeaves(t *testing.T) {
	stage := labtest.Stage(t, labtest.Start(t, lab.MariaDB))
	const kills = "SHOW GLOBAL STATUS LIKE 'Com_kill'"
	for range 500 {
		stage.Connect("app", "BEGIN", lab.Sell, "COMMIT").Leave()
	}
	if n := stage.Count(kills); n != 0 {
		t.Errorf("%d idle clients were killed", n)
	}

	stage.Connect("batch", "BEGIN", lab.Sell)
	stage.Connect("app").Block(lab.Sell).Leave()
	if stage.Count(kills) == 0 {
		t.Error("a waiter left without a kill")
	}
	labtest.Check(t, stage.Err)
}

func TestAnAnsweredStatementNoLongerShowsAsRunning(t *testing.T) {
	stage := labtest.Stage(t, labtest.Start(t, lab.MariaDB))
	client := stage.Connect("app")
	running := 0
	for range 1000 {
		client.Run("DO 1")
		running += stage.Connections("command <> 'Sleep' AND id = " + client.ID)
		if client.Start("SELECT nothing").Result() == nil {
			t.Fatal("it did not fail")
		}
		running += stage.Connections("command <> 'Sleep' AND id = " + client.ID)
	}
	if labtest.Check(t, stage.Err); running > 0 {
		t.Errorf("%d answered statements were still running", running)
	}
}

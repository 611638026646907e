package tapes

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/faketidb"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/tape"
	"locktop/model"
)

var capture = flag.Bool("capture", false, "play the stories on real servers, and tape them again")

var servers = append(slices.Clone(lab.Versions), lab.TiDB)

func tapesOf(server string) string { return filepath.Join("testdata", server+".tapes.json.zst") }

// keep replaces the tapes that have been made again, so that -run can choose among them.
func keep(t *testing.T, server string, made []*tape.Tape) {
	var all []*tape.Tape
	if err := tape.Load(tapesOf(server), &all); !os.IsNotExist(err) {
		labtest.Check(t, err)
	}
	for _, one := range made {
		if at := slices.IndexFunc(all, func(old *tape.Tape) bool { return old.Name == one.Name }); at >= 0 {
			all[at] = one
		} else {
			all = append(all, one)
		}
	}
	labtest.Check(t, tape.Save(tapesOf(server), all))
}

func TestCapture(t *testing.T) {
	if !*capture {
		t.Skip("only with -capture")
	}
	stories := slices.Clone(lab.Stories)
	for _, incident := range lab.Incidents {
		stories = append(stories, lab.StoryOf(incident))
	}
	for _, c := range lab.Cases {
		if c.Seen == lab.InBlame {
			stories = append(stories, lab.StoryOfSampled(c))
		}
	}
	labtest.Each(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
		var made []*tape.Tape
		for _, story := range stories {
			if story.Only != nil && !slices.Contains(story.Only, server.Version) {
				continue
			}
			t.Run(story.Name, func(t *testing.T) {
				one, err := tape.Record(t.Context(), server.Settings(), story, labtest.Stage(t, server))
				labtest.Check(t, err)
				made = append(made, one)
			})
		}
		keep(t, server.Version, made)
	})
}

func TestCaptureTiDB(t *testing.T) {
	if !*capture {
		t.Skip("only with -capture")
	}
	t.Parallel()
	server := labtest.Start(t, "8.4")
	var made []*tape.Tape
	for _, c := range []struct {
		name, release, node string
		how                 faketidb.Behaviour
		job                 bool
	}{
		{"hot-key-5.1", "5.1", faketidb.Near, faketidb.Behaviour{}, false},
		{"hot-key", "8.5", faketidb.Near, faketidb.Behaviour{}, false},
		{"global-kill", "8.5", faketidb.Far, faketidb.Behaviour{GlobalKill: true}, false},
		{"no-global-kill", "6.5", faketidb.Far, faketidb.Behaviour{}, false},
		{"ignored-kill", "8.5", faketidb.Near, faketidb.Behaviour{IgnoreKills: true}, false},
		{"no-summaries", "8.5", faketidb.Near, faketidb.Behaviour{NoSummaries: true}, false},
		{"job", "8.5", faketidb.Near, faketidb.Behaviour{}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := faketidb.New(t, server, c.release, c.how)
			story := lab.Story{Name: c.name, Play: func(_ *lab.Stage, w lab.Watcher) (lab.Truth, lab.Measured) {
				truth := lab.Truth{Roots: []string{"7"}, Blocked: 3, Kind: model.KindRow}
				holder := cluster.Open(faketidb.Session{Node: c.node, ID: "7", Age: 90 * time.Second, Keys: 3, Earlier: []string{lab.Sell}})
				for _, id := range []string{"11", "12", "13"} {
					waiter := faketidb.Session{Node: faketidb.Near, ID: id, Age: 50 * time.Second, Waited: 40 * time.Second, Running: lab.Sell}
					cluster.Wait(cluster.Open(waiter), holder, "digest")
				}
				if c.job {
					cluster.Exec("UPDATE tidb.cluster_tidb_trx SET related_table_ids = '54' WHERE session_id <> 7")
					cluster.Job(118)
					truth.Blocked, truth.Object = 4, "shop.stock"
				}
				lab.Investigate(w, truth)
				return truth, lab.Measured{}
			}}
			one, err := tape.Record(t.Context(), cluster.Settings, story, labtest.Stage(t, server))
			labtest.Check(t, err)
			made = append(made, one)
		})
	}
	keep(t, lab.TiDB, made)
}

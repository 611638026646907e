package mysql

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
	"locktop/source/mysql/internal/resolve"
)

var capture = flag.Bool("capture", false, "stage the incidents on real servers, and save their facts again")

// captured is what a real server said during an incident.
type captured struct {
	Incident string
	Truth    lab.Truth
	Facts    *facts.Facts
}

func capturePath(version string) string { return filepath.Join("testdata", version+".json.gz") }

func TestCapture(t *testing.T) {
	if !*capture {
		t.Skip("only with -capture")
	}
	labtest.Each(t, lab.Versions, lab.WithHistory, func(t *testing.T, labServer *lab.Server) {
		var all []captured
		s := New(labtest.Link(t, labServer.Settings())).(*server)
		for _, incident := range lab.Incidents {
			t.Run(incident.Name, func(t *testing.T) {
				_, truth := labtest.Play(t, labServer, incident.Name)
				time.Sleep(1200 * time.Millisecond) // for the findings that need an age
				var in resolve.Input
				labtest.Check(t, s.Link.Use(t.Context(), link.Poll, func(ctx context.Context, conn *link.Conn) error {
					s.gather(ctx, conn, &in)
					return nil
				}))
				all = append(all, captured{incident.Name, truth, in.Facts})
			})
		}
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		labtest.Check(t, errors.Join(json.NewEncoder(packer).Encode(all), packer.Close(), os.WriteFile(capturePath(labServer.Version), packed.Bytes(), 0o644)))
	})
}

func eachCaptured(t *testing.T, test func(*testing.T, captured)) {
	for _, version := range lab.Versions {
		packed, err := os.ReadFile(capturePath(version))
		labtest.Check(t, err)
		text, err := gzip.NewReader(bytes.NewReader(packed))
		labtest.Check(t, err)
		var all []captured
		labtest.Check(t, json.NewDecoder(text).Decode(&all))
		for _, c := range all {
			t.Run(version+"/"+c.Incident, func(t *testing.T) { test(t, c) })
		}
	}
}

func TestCapturedFactsResolveToTheTruth(t *testing.T) {
	eachCaptured(t, func(t *testing.T, c captured) {
		before, _ := json.Marshal(c.Facts)
		result := resolve.Resolve(&resolve.Input{Facts: c.Facts})
		if len(result.Needs) > 0 {
			t.Fatalf("it now needs %v; run go test ./source/mysql -run TestCapture$ -capture", result.Needs)
		}
		labtest.Check(t, c.Truth.Compare(model.Analyze(result.Snapshot, model.DefaultLimits()), false))
		again := resolve.Resolve(&resolve.Input{Facts: c.Facts})
		if after, _ := json.Marshal(c.Facts); !bytes.Equal(before, after) || !reflect.DeepEqual(result.Snapshot, again.Snapshot) {
			t.Error("resolving changes the facts, or gives another reading of them")
		}
	})
}

// Whichever reply time ran out before, the reading says so.
func TestAReadingWithoutAllItsFactsIsIncomplete(t *testing.T) {
	eachCaptured(t, func(t *testing.T, c captured) {
		tables := reflect.ValueOf(*c.Facts)
		for i := range tables.NumField() {
			if _, isTable := tables.Field(i).Type().FieldByName("Replies"); !isTable || tables.Field(i).FieldByName("Replies").Len() == 0 {
				continue
			}
			fewer := *c.Facts
			reflect.ValueOf(&fewer).Elem().Field(i).FieldByName("Replies").SetZero()
			s := resolve.Resolve(&resolve.Input{Facts: &fewer, Final: true}).Snapshot
			if name := tables.Type().Field(i).Name; !s.Incomplete && c.Truth.Compare(model.Analyze(s, model.DefaultLimits()), false) != nil {
				t.Errorf("without %s it is wrong, and not marked", name)
			}
		}
	})
}

package innodb

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"locktop/internal/diagnose"
	"locktop/model"
)

// The files in testdata come from real servers: go run ./internal/cmd/lab fixtures.
func fixtures(t testing.TB, pattern string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("testdata", pattern))
	if len(paths) == 0 {
		t.Fatalf("no fixture matches %s", pattern)
	}
	texts := map[string]string{}
	for _, path := range paths {
		texts[filepath.Base(path)] = read(t, path)
	}
	return texts
}

func TestErrorLogs(t *testing.T) {
	for name, text := range fixtures(t, "*-error.log") {
		want := strings.Fields("opposite-order opposite-order opposite-order opposite-order gap-insert duplicate-key lock-upgrade lock-upgrade index-order auto-inc")
		if name == "5.7-error.log" {
			want = append(want[1:], "too-deep")
		}
		var got []string
		for _, d := range scanAll(t, text) {
			// At its default verbosity, 8.0 logs neither the time nor the victim.
			if got = append(got, diagnose.PatternOf(&d).Code); (d.Stamp == "" || d.Victim == "" || len(d.Problems) > 0) != (name == "8.0-error.log") {
				t.Errorf("%v: stamp %v, victim %v, problems %v", name, d.Stamp, d.Victim, d.Problems)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func one(t *testing.T, name, text string) model.Deadlock {
	t.Helper()
	all := scanAll(t, text)
	if len(all) != 1 || len(all[0].Problems) > 0 {
		t.Fatalf("%s: want one whole deadlock, got %+v", name, all)
	}
	return all[0]
}

func TestThreeTransactionsMakeOneCycle(t *testing.T) {
	for name, text := range fixtures(t, "*-three.vertical") {
		d := one(t, name, text)
		for _, p := range d.Parties {
			holder := d.Parties[slices.IndexFunc(d.Parties, func(other model.Party) bool { return other.Name() == p.Blocker })]
			if len(d.Parties) != 3 || holder.Holds[0].Key != p.Wants.Key || holder.Holds[0].Implied || !strings.HasSuffix(string(p.Statement), "id = "+p.Wants.Key) {
				t.Errorf("%s: %s wanted %+v from %+v", name, p.Name(), p.Wants, holder)
			}
		}
	}
}

func TestKeysCutInsideACharacter(t *testing.T) {
	for name, text := range fixtures(t, "*-chinese.batch") {
		var keys []string
		for _, p := range one(t, name, text).Parties {
			if keys = append(keys, p.Wants.Key); p.Wants.Object != "shop.商品" || p.Wants.Hex == "" {
				t.Errorf("%s: %+v", name, p.Wants)
			}
		}
		if slices.Sort(keys); !slices.Equal(keys, []string{"'A级西湖龙井明前特级'...", "'sale🎉🎉🎉🎉🎉🎉'..."}) {
			t.Errorf("%s: %q", name, keys)
		}
	}
}

func TestAnOmittedLockIsImplied(t *testing.T) {
	d := one(t, "5.7", fixtures(t, "5.7-gap.table")["5.7-gap.table"])
	if !d.Parties[0].Holds[0].Implied || d.Parties[1].Holds[0].Implied {
		t.Errorf("%+v", d.Parties)
	}
}

func wrapAt(width int, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		for len(line) > width && strings.Contains(line[1:width], " ") {
			cut := strings.LastIndexByte(line[:width], ' ')
			out.WriteString(line[:cut] + "\n")
			line = line[cut+1:]
		}
		out.WriteString(line)
	}
	return out.String()
}

func TestAPasteReadsAsTheOriginal(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, text := range fixtures(t, "*-three.vertical") {
		want := one(t, name, text)
		section := text[strings.Index(text, "*** (1) TRANSACTION")-60 : strings.Index(text, "\nTRANSACTIONS")]
		wide, _ := utf16.String(text)
		for variant, paste := range map[string]string{
			"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\uFEFF" + text, "UTF-16": wide, "double spaced": strings.ReplaceAll(text, "\n", "\n\n"),
			"indented": strings.ReplaceAll(text, "\n", "\n    "), "quoted": strings.ReplaceAll(text, "\n", "\n> "), "wrapped": wrapAt(72, text),
			"no-break spaces": strings.ReplaceAll(text, " ", "\u00a0"), "coloured": strings.ReplaceAll(text, "RECORD", "\x1b[1;31mRECORD\x1b[0m"),
			"in a ticket": "Checkout fails, see below.\n```\n" + section + "\n```\nThanks", "twice": text + text,
		} {
			got := one(t, name+" "+variant, paste)
			if got.Raw = want.Raw; !reflect.DeepEqual(got, want) {
				t.Errorf("%s %s:\n%+v\nwant\n%+v", name, variant, got, want)
			}
		}
		for _, cut := range []string{"*** (2) TRANSACTION", "*** WE ROLL"} {
			before, _, _ := strings.Cut(text, cut)
			if got := scanAll(t, before); len(got) != 1 || len(got[0].Problems) == 0 {
				t.Errorf("%s cut at %s: the loss is not reported: %+v", name, cut, got)
			}
		}
	}
}

func TestWhatIsNotUnderstoodIsKept(t *testing.T) {
	d := ParseDeadlock("a format from the future\n", nil)
	if d.Raw != "a format from the future" || len(d.Problems) == 0 {
		t.Errorf("%+v", d)
	}
	err := ScanDeadlocks(strings.NewReader(strings.Repeat("x", maxLine+1)), nil, func(model.Deadlock) error { return errors.New("found") })
	if err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("an endless line gives %v", err)
	}
}

func TestMaskReportKeepsNoValue(t *testing.T) {
	for name, text := range fixtures(t, "*") {
		for _, d := range scanAll(t, text) {
			masked := MaskReport(string(d.Raw))
			for _, value := range []string{"'", "hex ", "龙井", "qty - 1"} {
				if strings.Contains(masked, value) || !strings.Contains(masked, "trx id") {
					t.Fatalf("%s: %q is left, or nothing is:\n%s", name, value, masked)
				}
			}
		}
	}
}

func FuzzReports(f *testing.F) {
	for _, text := range fixtures(f, "*-three.vertical") {
		f.Add(text[strings.Index(text, "LATEST"):strings.Index(text, "FILE I/O")])
	}
	columns := func(Index) []Column { return []Column{{Name: "k", Type: "decimal(9,2)"}} }
	f.Fuzz(func(t *testing.T, text string) {
		ParseStatus(transactionsHeading + text)
		for _, d := range append(scanAll(t, "\n"+text), ParseDeadlock(text, columns)) {
			MaskReport(string(d.Raw))
			if diagnose.BugOf(&d).Key() == "" || len(d.Parties) == 0 && len(d.Problems) == 0 && d.ID != "" {
				t.Fatalf("an empty report with no word why: %+v", d)
			}
		}
	})
}

func FuzzKeys(f *testing.F) {
	for _, column := range []string{"int", "decimal(20,4)", "datetime(3)", "time(6)", "timestamp(1)", "enum('a')", "varchar(9)", "date", "year"} {
		f.Add(column, []byte{0x99, 0xb9, 0x39, 0x7e, 0xc1, 0, 1}, "'a', 0x99, 5")
	}
	f.Fuzz(func(t *testing.T, column string, stored []byte, data string) {
		source := func(Index) []Column { return []Column{{Name: "k", Type: column, Charset: "utf8mb4"}} }
		DecodeLockData(Index{}, data, source)
		if key, _ := decodeKey(Index{}, Record{Fields: []Field{{Bytes: stored}}}, source); utf8.ValidString(column) && !utf8.ValidString(key) {
			t.Fatalf("%q is not text", key)
		}
	})
}

func TestMariaDBsWaitIsInMicrosecondsWhateverItSays(t *testing.T) {
	for _, wait := range []string{"1200000 us", "1200000 ns"} {
		s := ParseStatus(transactionsHeading + "Trx id counter 9\n---TRANSACTION 8, ACTIVE 2 sec\nmysql tables in use 1" + waitHeading + wait + " FOR THIS LOCK TO BE GRANTED:\n")
		if got := s.Transactions[0].Waited; got != 1.2 {
			t.Errorf("%s reads as %v s", wait, got)
		}
	}
}

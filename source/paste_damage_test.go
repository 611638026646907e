package source_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/frozen"
	"locktop/internal/lab/labtest"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/redact"
	"locktop/internal/report"
	servers "locktop/internal/server"
	"locktop/internal/timeline"
	"locktop/model"
)

var captureAgain = flag.Bool("capture", false, "stage the scenes on real servers, and save what they say again")

const pastesPath = "testdata/pastes.json.gz"

// printedScene is what a server's own client printed of a scene, by the name of each kind of evidence.
type printedScene struct {
	Name    string
	Root    string
	Printed map[string]string
}

// Each value of these statements begins with ZZ, and so does each word of a comment.
const (
	barsAndTabs = "UPDATE orders SET status = 'ZZa|ZZb\tZZc' WHERE id = 10 AND user_id|1177|8 > 0"
	manyLines   = "UPDATE orders -- ZZd ZZe ZZf ZZg ZZh ZZi ZZj ZZk ZZl ZZm ZZn ZZo ZZp\nSET status = 'ZZq |\n| 7 | ZZr |\n\n  host: ZZs'\r\nWHERE id = 10"
	wideLetters = "UPDATE orders SET status = 'ZZ茶茶 | ZZt' WHERE id = 10 AND code <> 'ZZu\\'ZZv ZZw'"
)

var pastedScenes = map[string][]string{
	"queue": {
		"A BEGIN", "A~ UPDATE orders SET status = 'ZZx|ZZy' WHERE id = 10 AND SLEEP(3600) = 0",
		"B~ " + barsAndTabs, "C~ " + manyLines, "D~ " + wideLetters, "E~ " + barsAndTabs,
	},
	"chain":    {"A BEGIN", "A " + lab.Sell, "B BEGIN", "B " + barsAndTabs, "B~ " + lab.Sell, "C~ " + manyLines},
	"metadata": {"A BEGIN", "A " + barsAndTabs, "B~ ALTER TABLE orders COMMENT 'ZZz | ZZa'", "C~ " + manyLines, "D~ " + wideLetters},
}

func TestCapturePastes(t *testing.T) {
	if !*captureAgain {
		t.Skip("only with -capture")
	}
	var all []printedScene
	var mu sync.Mutex
	t.Run("servers", func(t *testing.T) {
		labtest.EachAlone(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
			for name, steps := range pastedScenes {
				stage := labtest.Stage(t, server)
				stage.Script(steps...)
				time.Sleep(2 * time.Second) // so that the waits have an age
				root := fmt.Sprint(stage.Count("SELECT MIN(id) FROM information_schema.processlist WHERE user = 'app'"))
				for _, form := range printForms {
					printed := capture(t, server, form.option, form.end)
					mu.Lock()
					all = append(all, printedScene{server.Version + "/" + name + "/" + form.name, root, printed})
					mu.Unlock()
				}
				labtest.Check(t, stage.Close())
			}
		})
	})
	slices.SortFunc(all, func(a, b printedScene) int { return strings.Compare(a.Name, b.Name) })
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	labtest.Check(t, errors.Join(json.NewEncoder(packer).Encode(all), packer.Close(), os.WriteFile(pastesPath, packed.Bytes(), 0o644)))
}

// wrapping is how a long line is broken.
type wrapping int

const (
	anywhere wrapping = iota // as fold does, and a terminal
	atSpaces                 // as fold -s does
	asMail                   // which also drops the spaces at the break
)

func wrap(text string, width int, how wrapping) string {
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		rest := []rune(line)
		for len(rest) > width {
			end := width
			if at := strings.LastIndexAny(string(rest[:width]), " \t"); how != anywhere && at >= 0 {
				end = len([]rune(string(rest[:width])[:at+1]))
			}
			part := string(rest[:end])
			if rest = rest[end:]; how == asMail {
				part, rest = strings.TrimRight(part, " \t"), []rune(strings.TrimLeft(string(rest), " "))
			}
			out.WriteString(part + "\n")
		}
		out.WriteString(string(rest) + "\n")
	}
	return out.String()
}

// pasteAnswer is what why --redact makes of a text.
type pasteAnswer struct {
	*present.Answer
	text, output string
	complete     bool
}

// explainPaste returns nil for a text that the command refuses, or that shows no moment.
func explainPaste(t *testing.T, text string) *pasteAnswer {
	var found paste.Evidence
	if labtest.Check(t, found.Read(strings.NewReader(text))); !found.ShowsAMoment() {
		return nil
	}
	s, next := servers.Explain(&found, time.Unix(1e9, 0).UTC())
	s = redact.Apply(redact.Wrapped{Level: redact.Values}, s)
	why := report.Why{Answer: present.NewAnswer(s, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{}), ShowsAMoment: true, Next: next}
	return &pasteAnswer{why.Answer, why.Text(120), string(why.JSON()), s.Blind() == nil && s.Coverage != model.Partial}
}

var (
	wellFormedID = regexp.MustCompile(`^(trx:|thread:)?\d+$`)
	leaked       = regexp.MustCompile(`ZZ[a-z茶]|[^\d.:]1177\b`)
	showsAWait   = regexp.MustCompile(`LOCK WAIT|Waiting for table|PENDING|WAITING|(?i)requesting_|waiting_pid`)
)

// faultOf compares the answer for a damaged text with the scene's truth.
func (a *pasteAnswer) faultOf(text, root string) string {
	for _, s := range a.Snapshot.Sessions {
		if !wellFormedID.MatchString(s.ID) {
			return "there is a connection " + s.ID
		}
	}
	for _, r := range a.Roots {
		certain := !r.Inferred() && r.ID != model.Unknown && a.Session(r.ID).Role != model.Unnamed
		if certain && r.ID != root || r.Cycle != nil {
			return fmt.Sprintf("%s is the certain root, or in a cycle: %s", r.ID, a.Headline().Text)
		}
	}
	if at := leaked.FindStringIndex(a.output); at != nil {
		return "it leaks " + a.output[max(at[0]-60, 0):min(at[1]+30, len(a.output))]
	}
	if a.complete && len(a.Snapshot.Waits) == 0 && showsAWait.MatchString(text) {
		return "it is calm"
	}
	return ""
}

var damagedSets = [][]string{
	{"processlist", "status"}, {"status", "processlist"}, {"processlist", "sys waits"}, {"sys waits"}, {"processlist", "trx", "waits", "old waits"},
	{"processlist", "owners"}, {"status", "locks", "sys metadata"},
}

func printedScenes(t *testing.T) (scenes []printedScene) {
	packed, err := os.ReadFile(pastesPath)
	labtest.Check(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	labtest.Check(t, err)
	labtest.Check(t, json.NewDecoder(text).Decode(&scenes))
	return slices.DeleteFunc(scenes, func(scene printedScene) bool {
		version, _, _ := strings.Cut(scene.Name, "/")
		return !slices.Contains(labtest.Families(), version)
	})
}

// A LIMIT or a WHERE leaves a result that looks whole.
func TestARootIsCertainOnlyIfItIsSeenNotToWait(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if !strings.HasSuffix(scene.Name, "/tabs") {
			continue
		}
		for _, name := range []string{"sys waits", "waits", "old waits", "locks", "owners", "sys metadata"} {
			lines := strings.SplitAfter(scene.Printed[name], "\n")
			const promptAndHeading = 2
			for _, row := range lines[min(promptAndHeading, len(lines)):] {
				text := scene.Printed["processlist"] + lines[0] + lines[1] + row
				if a := explainPaste(t, text); a.faultOf(text, scene.Root) != "" {
					t.Errorf("%s with one row of %s: %s", scene.Name, name, a.faultOf(text, scene.Root))
				}
			}
		}
	}
}

func TestWhatADamagedPasteStillShows(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if !strings.HasSuffix(scene.Name, "/queue/table") {
			continue
		}
		list, status := scene.Printed["processlist"], scene.Printed["status"]
		if a := explainPaste(t, scene.Printed["sys waits"]); len(a.Snapshot.Waits) != 4 || present.LeadingRoot(a.Graph).ID != scene.Root {
			t.Errorf("%s, with bars in its statements: %s", scene.Name, a.Headline().Text)
		}
		for _, width := range []int{72, 120, 160} {
			if a := explainPaste(t, wrap(list+status, width, atSpaces)); len(a.Snapshot.Waits) != 4 || !a.complete || a.Roots[0].ID != scene.Root {
				t.Errorf("%s at %d: %s %v", scene.Name, width, a.Headline().Text, a.Snapshot.Notices)
			}
		}
		if a := explainPaste(t, status+list[:strings.LastIndex(list, "\n+-")]); a.complete {
			t.Errorf("%s is complete without its last rule", scene.Name)
		}
	}
}

// The matrix tries every width and every line on each paste. The usual run gives each paste a share of them.
func TestThePastesReadAsTheyDid(t *testing.T) {
	said := frozen.Thaw(t, "testdata/pastes.frozen.json.zst")
	for _, scene := range printedScenes(t) {
		var told strings.Builder
		for _, set := range damagedSets {
			var text string
			for _, name := range set {
				text += scene.Printed[name]
			}
			if a := explainPaste(t, text); a != nil {
				fmt.Fprintln(&told, set, a.text, a.output)
			}
		}
		t.Run(scene.Name, func(t *testing.T) { said.Compare(t, strings.ReplaceAll(scene.Name, "/", "-"), told.String()) })
	}
}

func TestDamagedPastes(t *testing.T) {
	stride := 141
	if labtest.Full() {
		stride = 1
	}
	for n, scene := range printedScenes(t) {
		t.Run(scene.Name, func(t *testing.T) {
			t.Parallel()
			for i, set := range damagedSets {
				checkDamaged(t, scene, set, (n*len(damagedSets)+i)%stride, stride)
			}
		})
	}
}

func checkDamaged(t *testing.T, scene printedScene, set []string, first, stride int) {
	var text string
	for _, name := range set {
		text += scene.Printed[name]
	}
	whole := explainPaste(t, text)
	if whole == nil {
		if hasRows := strings.Count(strings.TrimSpace(text), "\n") > len(set); hasRows {
			t.Errorf("%q is refused, as the client printed it", set)
		}
		return
	}
	if slices.ContainsFunc(whole.Snapshot.Notices, func(n model.Notice) bool { return n.Fix == reason.KeepItWhole }) {
		t.Errorf("%q is taken for damaged, as the client printed it", set)
	}
	saved := map[string]string{"as it is": text, "double spacing": strings.ReplaceAll(text, "\n", "\n\n")}
	if !strings.Contains(text, "\r") { // or else nothing tells a statement's from a line's end
		saved["CR"] = strings.ReplaceAll(text, "\n", "\r")
	}
	for name, text := range saved {
		if a := explainPaste(t, text); a == nil || a.Headline() != whole.Headline() || a.complete != whole.complete {
			t.Errorf("%q with %s does not read as %s", set, name, whole.Headline().Text)
		}
	}
	for width := 60 + first; width <= 200; width += stride {
		for how := range asMail + 1 {
			saved[fmt.Sprintf("wrapping %d at %d", how, width)] = wrap(text, width, how)
		}
	}
	lines := strings.SplitAfter(text, "\n")
	for at := first; at < len(lines); at += stride {
		saved[fmt.Sprint("cut after line ", at)], saved[fmt.Sprint("cut before line ", at)] = strings.Join(lines[:at], ""), strings.Join(lines[at:], "")
	}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		a := explainPaste(t, saved[name])
		if a == nil {
			continue
		}
		fault := a.faultOf(saved[name], scene.Root)
		if !strings.HasPrefix(name, "cut") && a.complete && len(a.Snapshot.Waits) < len(whole.Snapshot.Waits) {
			fault = fmt.Sprintf("it has %d of %d waits, and is complete", len(a.Snapshot.Waits), len(whole.Snapshot.Waits))
		}
		if fault != "" {
			t.Errorf("%q, %s: %s", set, name, fault)
			return
		}
	}
}

// At these widths a mail's longest lines end inside the words that mark a wait.
func TestAStatusInBatchModeSurvivesAMail(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if !strings.HasSuffix(scene.Name, "/tabs") {
			continue
		}
		status := scene.Printed["status"]
		whole := explainPaste(t, status)
		for _, width := range []int{77, 102, 125} {
			if a := explainPaste(t, wrap(status, width, asMail)); len(a.Snapshot.Waits) != len(whole.Snapshot.Waits) {
				t.Errorf("%s at %d has %d of %d waits", scene.Name, width, len(a.Snapshot.Waits), len(whole.Snapshot.Waits))
			}
		}
	}
}

func TestAPasteIsGivenNoStateThatItLacks(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if scene.Name != "8.4/metadata/table" {
			continue
		}
		a := explainPaste(t, scene.Printed["sys metadata"])
		if len(a.Snapshot.Waits) != 3 {
			t.Error(a.text)
		}
		for _, s := range a.Snapshot.Sessions {
			if s.State != "" {
				t.Errorf("%s is in the state %q", s.ID, s.State)
			}
		}
		return
	}
	t.Error("the scene is missing")
}

func TestWhatFollowsAStatusThatIsCutShortDoesNotChangeIt(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if !strings.HasSuffix(scene.Name, "/queue/tabs") {
			continue
		}
		status, _, _ := strings.Cut(scene.Printed["status"], "FILE I/O")
		for _, after := range []string{strings.Repeat("That is all I could copy. ", 9), strings.Repeat("Thanks\n", 300)} {
			if a := explainPaste(t, wrap(status, 90, anywhere)+after); len(a.Snapshot.Waits) != 4 {
				t.Errorf("%s before %.20q: %s", scene.Name, after, a.Headline().Text)
			}
		}
	}
}

func TestOneBreakInAStatusLeaksNothing(t *testing.T) {
	for _, scene := range printedScenes(t) {
		if !strings.HasSuffix(scene.Name, "/queue/tabs") {
			continue
		}
		status := scene.Printed["status"]
		for _, mark := range regexp.MustCompile(`-- ZZ|\\'ZZ`).FindAllStringIndex(status, -1) {
			// The first break makes the line with the mark a short one.
			at := mark[0] + 1
			text := status[:at-20] + "\n" + status[at-20:at] + "\n" + status[at:]
			if fault := explainPaste(t, text).faultOf(text, scene.Root); fault != "" {
				t.Errorf("%s at %d: %s", scene.Name, at, fault)
			}
		}
	}
}

func TestTheNameOfALockIsHiddenWithoutItsType(t *testing.T) {
	const rows = "OBJECT_NAME\tLOCK_TYPE\tLOCK_STATUS\tOWNER_THREAD_ID\n%[1]s\t%[2]s\tGRANTED\t52\n%[1]s\tEXCLUSIVE\tPENDING\t53\n"
	if a := explainPaste(t, fmt.Sprintf(rows, "ZZname", "EXCLUSIVE")); len(a.Snapshot.Waits) != 1 || leaked.MatchString(a.text+a.output) {
		t.Error(a.text)
	}
	labtest.Contains(t, explainPaste(t, fmt.Sprintf(rows, "orders", "SHARED_READ")).text, "orders")
}

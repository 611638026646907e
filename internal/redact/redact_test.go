package redact

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/recording"
	"locktop/model"
)

func text(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// everything puts a statement and a key everywhere that one can be.
func everything(level Level, sql, key string) string {
	lock := model.Lock{Kind: model.KindRow, Key: key, Hex: key}
	session := model.Session{ID: "1", Statement: model.SQL(sql), Earlier: []model.Statement{{SQL: model.SQL(sql)}}}
	s := &model.Snapshot{Coverage: model.Whole,
		Sessions: []model.Session{session}, Prepared: []model.Value{model.Value(key)},
		Waits: []model.Wait{{Waiter: "2", Certainty: model.Sure, Blockers: []string{"1"}, Lock: lock}, {Waiter: "3", Blockers: []string{"1"}, Lock: model.Lock{Kind: model.KindNamed, Object: key}}},
		Deadlocks: []model.Deadlock{{
			Raw:     model.Report("MySQL thread id 1, query id 2 localhost app\n" + sql + "\n*** WE ROLL BACK TRANSACTION (1)\n0: len 4; hex 00; asc " + key),
			Parties: []model.Party{{Statement: model.SQL(sql), Earlier: []model.SQL{model.SQL(sql)}, Wants: &lock, Holds: []model.Held{{Lock: lock}}}},
		}},
	}
	before := text(s)
	masked := Apply(level, s)
	all := text(masked) + text(diagnose.Analyze(masked, model.DefaultLimits()).Roots) +
		text(Apply(level, model.Details{Statement: model.SQL(sql), Earlier: session.Earlier})) + text(Apply(level, model.Kill{Certainty: model.Sure, Target: model.Target{Session: session}})) +
		text(Apply(level, model.Plan{Statement: model.SQL(sql), Columns: []string{"operator info"}, Steps: []model.PlanStep{{Cells: []string{sql}}}}))
	if text(s) != before {
		return "the original was changed: hunter2"
	}
	return all
}

func TestValues(t *testing.T) {
	all := everything(Values, "UPDATE users SET mail = 'hunter2' /* hunter2 */ WHERE id = 4242", "(user_id=4242, code='a=b, hunter2')")
	if strings.Contains(all, "hunter2") || strings.Contains(all, "4242") || !strings.Contains(all, "(user_id=?, code=?)") || !strings.Contains(all, "UPDATE users SET mail = ?") {
		t.Error(all)
	}
}

func TestPasswordsAreAlwaysMasked(t *testing.T) {
	all := everything(Passwords, "CREATE USER 'app'@'%' IDENTIFIED BY 'hunter2'", "id=7")
	if strings.Contains(all, "hunter2") || !strings.Contains(all, "'app'") || !strings.Contains(all, "id=7") {
		t.Error(all)
	}
}

func FuzzValues(f *testing.F) {
	f.Add(`a\`, "x=")
	f.Add("'", "\n*** (1) TRANSACTION:\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		literal := "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(before+"hunter2"+after) + "'"
		if all := everything(Values, "SELECT "+literal, "k="+literal); strings.Contains(all, "hunter2") {
			t.Fatal(all)
		}
	})
}

// harmless lists each string that is known to hold no value of the application's. A
// new field must get the type model.SQL or model.Value, or be added here.
const harmless = `Server.Version Server.Address Server.KillProcedure Replication.Member Run.ID
	Args.Connection Args.Table Args.Column Args.Verb Args.Name Args.Other Args.List Args.Said
	Session.ID Session.User Session.Host Session.DB Session.Program Session.PID Session.Node Session.State Session.StatementID
	Transaction.ID Transaction.Isolation Wait.Waiter Wait.Blockers Wait.Behind Wait.Held
	Lock.Object Lock.Partition Lock.Index Lock.Mode Lock.Place
	Deadlock.ID Deadlock.Stamp Deadlock.Node Deadlock.Victim
	Party.Connection Party.Trx Party.QueryID Party.User Party.Host Party.Blocker Party.ForeignKey Party.UniqueKey
	Step.Connection
	Plan.Session Plan.Columns PlanStep.Cells
	Details.Session Details.Program Kill.By Note.By Note.Incident Session.Channel Wait.Next Hold.ForeignKey
	Charge.Root Charge.User Access.Column Access.Columns Access.Index Access.Mend Access.Obstacle Access.Table Wait.ForeignKey Session.Tool
	Charge.Program GaveUp.User GaveUp.Behind Routine.Kind Routine.Name Session.Library Written.Tables`

// fill gives every string in a value a literal that names its field.
func fill(v reflect.Value, field string) {
	switch v.Kind() {
	case reflect.String:
		if isEnum := v.Type().Name() != "string" && byType[v.Type()] == nil; !isEnum {
			v.SetString("'leak:" + field + "'")
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), field)
	case reflect.Slice:
		if field == "Args.Parts" { // which would never end
			v.Set(reflect.ValueOf([]model.Reason{{Code: "part", Args: &model.Args{Lock: model.Lock{Key: "id='leak:Part.Key'"}}}}))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), field)
	case reflect.Map, reflect.Interface, reflect.Array:
		panic("masking does not look inside " + field)
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() {
				fill(v.Field(i), v.Type().Name()+"."+f.Name)
			}
		}
	}
}

func TestEveryFieldIsMaskedOrKnownToBeHarmless(t *testing.T) {
	var entry recording.Entry
	fill(reflect.ValueOf(&entry).Elem(), "")
	before := text(entry)
	var shown []string
	for _, match := range regexp.MustCompile(`leak:([\w.]+)`).FindAllStringSubmatch(text(Apply(Values, entry)), -1) {
		shown = append(shown, match[1])
	}
	slices.Sort(shown)
	if want := slices.Sorted(strings.FieldsSeq(harmless)); !slices.Equal(slices.Compact(shown), want) || text(entry) != before {
		t.Errorf("left unmasked:\n%v\nwant:\n%v", slices.Compact(shown), want)
	}
}

func TestAURLsPasswordInAKeyIsMasked(t *testing.T) {
	if all := everything(Passwords, "SELECT 1", "url='https://me:hunter2@host/'"); strings.Contains(all, "hunter2") || !strings.Contains(all, "url=?") {
		t.Error(all)
	}
}

func TestAliasesShowWhatIsEqualAndNothingMore(t *testing.T) {
	masked := func(a, b string) string {
		lock := model.Lock{Key: "id=" + a}
		return text(Apply(Aliases{}, model.Party{Statement: model.SQL("UPDATE t SET c = '" + b + "' WHERE id = " + a), Wants: &lock}))
	}
	if got := masked("4242", "x"); got != masked("7", "other") || !strings.Contains(got, "c = ?1 WHERE id = ?2") || !strings.Contains(got, `"id=?2"`) {
		t.Error(got)
	}
}

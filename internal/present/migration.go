package present

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strings"

	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// WouldBlock names the first of the statements that would block writes, or that may.
func WouldBlock(steps []model.Planned, would string) string {
	first := steps[0]
	text := fmt.Sprintf("line %d %s block writes to %s%s.", first.Line, would, first.Effect.Table, prefixed(", which has ", tableSize(first.Effect.Size)))
	if len(steps) > 1 {
		text += fmt.Sprintf(" So %s %s.", would, words.Count(len(steps)-1, "more statement"))
	}
	return text
}

func tableSize(size *model.TableSize) string {
	switch {
	case size == nil:
		return ""
	case size.Bytes < 1e6:
		return "about " + words.Count(size.Rows, "row")
	}
	return fmt.Sprintf("about %s in %.0f MB", words.Count(size.Rows, "row"), float64(size.Bytes)/1e6)
}

// Effect says what a statement does while it runs.
func Effect(e *model.Effect) string {
	how := map[model.Algorithm]string{model.Instant: "instant", model.InPlace: "in place", model.Copy: "copies the table"}[e.Algorithm]
	if e.Algorithm == model.InPlace && *e.Rebuilds {
		how = "rebuilds the table in place"
	}
	size := cmp.Or(tableSize(e.Size), "size not known")
	if e.Size.IsSmall() {
		size = "a small table, " + size
	}
	switch {
	case e.Refused:
		return "the server will refuse its ALGORITHM or LOCK" + prefixed(", since ", Say(e.Why))
	case e.BlocksWrites == nil:
		return fmt.Sprintf("may block writes (%s): %s", size, Say(e.Why))
	case *e.BlocksWrites && how != "":
		return fmt.Sprintf("%s and blocks writes (%s): %s", how, size, Say(e.Why))
	case *e.BlocksWrites:
		return fmt.Sprintf("blocks writes (%s): %s", size, Say(e.Why))
	case e.Algorithm == model.Instant:
		return how
	case how == "":
		return "the server refuses it if it would block writes"
	}
	return fmt.Sprintf("%s, and writes go on (%s)", how, size)
}

// Safer is a form of a statement that blocks no writes, with the lines to copy. The address is the server's.
func Safer(step model.Planned, address string) (advice string, commands []string) {
	if step.Effect == nil {
		return "", nil
	}
	e, clauses := step.Effect, sqltext.Parse(step.Statement, false).Definition().Clauses()
	withoutLock := func(clauses ...string) string {
		return "ALTER TABLE " + sqltext.QuoteTable(e.Table) + " " + sqltext.JoinClauses(append([]string{"LOCK=NONE"}, clauses...)...) + ";"
	}
	switch e.Safer {
	case model.SplitUp:
		for _, clause := range clauses {
			commands = append(commands, withoutLock(clause))
		}
		return "Make the changes one at a time. Then none of them blocks:", commands
	case model.WithTool:
		if target, isPlain := toolTarget(e.Table, address); isPlain {
			quoted := "'" + strings.ReplaceAll(sqltext.JoinClauses(clauses...), "'", `'\''`) + "'"
			command := append(append([]string{"pt-online-schema-change --execute --alter", quoted}, e.ToolOptions...), target)
			return "Let a tool copy it while writes go on. It needs room for a second copy, and your account:", []string{strings.Join(command, " ")}
		}
	case model.AskLess:
		return "On its own, and with no ALGORITHM or other LOCK, it blocks no writes:", []string{withoutLock(clauses...)}
	case model.InBatches:
		return Advice(remedy.Batches.For()), nil
	case model.AsItIs:
		return "", nil
	}
	return "With LOCK=NONE, the server refuses it and does not block:", []string{withoutLock(clauses...)}
}

var plainTarget = regexp.MustCompile(`^[\w./:=,-]+$`)

// toolTarget is the DSN by which Percona's tools find a table.
func toolTarget(table, address string) (target string, isPlain bool) {
	schema, name, _ := strings.Cut(table, ".")
	target = "S=" + address
	if host, port, err := net.SplitHostPort(address); err == nil {
		target = "h=" + host + ",P=" + port
	}
	target += ",D=" + schema + ",t=" + name
	return target, plainTarget.MatchString(target) && !strings.ContainsAny(table, ",=")
}

package present

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"locktop/internal/sqltext"
	"locktop/model"
)

// SQL is a statement on one line, without its tags. It gives up its least telling parts when the line is too long.
func (t Tone) SQL(text model.SQL, cut bool) Span {
	st := sqltext.Parse(text, cut)
	return Span{Text: abridge(st, math.MaxInt), Tone: t, statement: st}
}

// abridge is the longest form of a statement that fits.
func abridge(st *sqltext.Statement, width int) string {
	if whole := Clean(OneLine(markCut(st.Text, st.Cut))); st.Tags == nil && Width(whole) <= width {
		return whole
	}
	var start, end string
	for body, lockingClause := range st.Abridged() {
		start, end = Clean(body), strings.TrimRight(" "+Clean(lockingClause), " ")
		if st.Cut {
			start, end = strings.TrimSuffix(start+end, "…"), cutMark
		}
		if Width(start+end) <= width {
			return start + end
		}
	}
	const leastStart = 10
	if st.Cut || width-Width(end) < leastStart {
		end = ""
	}
	return strings.TrimSuffix(ansi.Truncate(start, max(width-Width(end)-1, 0), ""), "…") + "…" + end
}

// fitsWhole reports whether some form of a statement fits with its table, all of its WHERE and its locking clause.
func fitsWhole(st *sqltext.Statement, width int) bool {
	for body, clause := range st.Abridged() {
		if Width(markCut(strings.TrimSpace(body+" "+clause), st.Cut)) <= width {
			return true
		}
	}
	return false
}

const cutMark = "… (cut)"

func markCut(sql string, cut bool) string {
	if cut {
		return strings.TrimSuffix(sql, "...") + cutMark
	}
	return sql
}

// Brief is a statement for a labelled paragraph or a sentence, in which it takes about two lines.
func Brief[Text ~string](text Text, cut bool) string {
	const room = 130
	return abridge(sqltext.Parse(text, cut), room)
}

// TagsOf are those of a statement, less the ones that differ for each request.
func TagsOf[Text ~string](text Text) sqltext.Tags {
	return sqltext.Parse(text, false).Tags.Lasting()
}

// place is the most exact that the tags name, or "".
func place(tags sqltext.Tags) string { return cmp.Or(tags.File(), tags.Handler()) }

// briefPlace leaves out a file's folders.
func briefPlace(tags sqltext.Tags) string {
	file := tags.File()
	return cmp.Or(file[strings.LastIndexAny(file, `/\`)+1:], tags.Handler())
}

// Origin is all that the tags say, the place first, or "".
func Origin(tags sqltext.Tags) string {
	parts := []string{tags.File(), tags.Handler()}
	for _, tag := range tags {
		if !slices.Contains(tags.Place(), tag) {
			parts = append(parts, tag.Key+"="+tag.Value)
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

package present

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/remedy"
	"locktop/internal/words"
	"locktop/model"
)

// wording has a form for each code. In a form, {table} is that argument, {table|a table} has words for an empty one,
// {count:row} counts a noun, and {1} is the first of the parts.
type wording map[model.Code]string

var forms = func() wording {
	all := wording{model.Quoted: "{said}"}
	for _, topic := range []wording{findingWords, deadlockWords, remedyWords, evidenceWords, noticeWords, actionWords, doctorWords, serviceWords, alterWords, auditWords} {
		maps.Copy(all, topic)
	}
	return all
}()

var placeholder = regexp.MustCompile(`\{([\w.]+)(?::([^}]+))?(?:\|([^}]+))?\}`)

// Say puts a reason into words. It is "" for none.
func Say(r model.Reason) string { return sayOf("", r) }

// SayAll is Say for each.
func SayAll(reasons []model.Reason) (texts []string) {
	for _, r := range reasons {
		texts = append(texts, Say(r))
	}
	return texts
}

// sayOf opens a sentence with the connection that it is about, where the reader cannot tell.
func sayOf(who string, r model.Reason) string {
	form, known := forms[r.Code]
	if !known {
		return string(r.Code) // a recording can say anything
	}
	args := cmp.Or(r.Args, &model.Args{})
	return placeholder.ReplaceAllStringFunc(form, func(text string) string {
		match := placeholder.FindStringSubmatch(text)
		name, noun, otherwise := match[1], match[2], match[3]
		switch part, _ := strconv.Atoi(name); {
		case part > len(args.Parts):
			return otherwise
		case part > 0:
			return cmp.Or(sayOf(who, args.Parts[part-1]), otherwise)
		case name == "who":
			return strings.TrimLeft(who+" ", " ")
		case noun != "":
			return words.Count(map[string]int64{"count": args.Count, "total": args.Total}[name], noun)
		}
		return cmp.Or(argument(name, args), otherwise)
	})
}

func argument(name string, a *model.Args) string {
	switch name {
	case "connection":
		return a.Connection
	case "table":
		return a.Table
	case "column":
		return a.Column
	case "verb":
		return a.Verb
	case "name":
		return a.Name
	case "other":
		return a.Other
	case "said":
		return a.Said
	case "list":
		return words.List(a.List)
	case "count":
		return strconv.FormatInt(a.Count, 10)
	case "total":
		return strconv.FormatInt(a.Total, 10)
	case "time":
		return Time(a.Time)
	case "for":
		return lasting(a.Time)
	case "lock":
		return LockBrief(a.Lock)
	case "lock.where":
		return where(a.Lock)
	case "lock.key":
		return keyWords(a.Lock)
	case "lock.gap":
		return gapWords(a.Lock)
	case "object":
		return cmp.Or(a.Lock.Object, "the "+strings.TrimSuffix(LockBrief(a.Lock), " lock")+" lock")
	case "error":
		return strconv.FormatInt(a.Count, 10) + errorWords[a.Count]
	case "choices":
		return strings.Join(SayAll(a.Parts), " / ")
	case "parts":
		return strings.Join(SayAll(a.Parts), "; ")
	}
	return "{" + name + "}"
}

var errorWords = map[int64]string{
	1020: " (a changed row)",
	1062: " (a duplicate key)",
	1205: " (a lock wait timeout)",
	1317: " (a cancel)",
	1969: " (a time limit)",
	3024: " (a time limit)",
	3572: " (NOWAIT)",
}

// lasting is " for 4s", or "" where no time worth telling is known.
func lasting(i model.Interval) string {
	if i.About() < 0.001 {
		return ""
	}
	return " for " + Time(i)
}

// Summary is a finding's cause.
func Summary(f diagnose.Finding) string { return sayOf(f.Subject, f.Summary) }

// Advice is lasting advice.
func Advice(advice remedy.Advice) string { return strings.Join(SayAll(advice.Steps()), " ") }

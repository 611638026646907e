package sqltext

import (
	"regexp"
	"strings"
)

// This file reads the comments that name the code and have no keys.

var (
	// MediaWiki writes Class::method, and then the user's name or address, which is left out.
	phpCaller = regexp.MustCompile(`^(\\?[A-Za-z_][\w\\]*(?:::(?:[A-Za-z_][\w\\]*)?(?:\{closure[^}]*\})?|\\\{closure[^}]*\}))(?:\(\))?(?:\s|$)`)
	// Hibernate names the entity after what it does to it. Since version 6 there is a "for" between them.
	hibernateCaller = regexp.MustCompile(
		`^(?:(?:insert|update|delete|upsert|merge|load)(?: for)?(?: collection| one-to-many)?(?: row)?|[A-Z_]+ lock) ([a-z][\w$]*(?:\.[\w$]+)+)$`)
	// A name such as Stock.reserve or Stock#reserve can stand alone. A user's name, a host or a file has no class before its last part.
	qualifiedName = regexp.MustCompile(`^((?:[A-Za-z_][\w$]*\.)*[A-Z][\w$]*[.#][A-Za-z_][\w$]*)(?:\(\))?$`)

	sqlcName   = regexp.MustCompile(`^name: (\w+) :\w+$`)
	efCallSite = regexp.MustCompile(`^File: (.+:\d+)$`)
	blankLine  = regexp.MustCompile(`^\n\r?\n`)
)

// callerIn is the code that a block comment's body names, or "".
func callerIn(body string) string {
	for _, form := range []*regexp.Regexp{phpCaller, hibernateCaller, qualifiedName} {
		if match := form.FindStringSubmatch(body); match != nil {
			return match[1]
		}
	}
	return ""
}

// headerTags reads the line comments above a statement. Those of EF Core are free text, and a blank line follows them.
func headerTags(tokens []token) (tags Tags) {
	var free []string
	for _, t := range tokens {
		if t.class == space {
			if free != nil && blankLine.MatchString(t.text) {
				tags, free = append(tags, Tag{callerKey, strings.Join(free, " ")}), nil
			}
			continue
		}
		line, isLineComment := strings.CutPrefix(t.text, "--")
		if t.class != comment || !isLineComment {
			break
		}
		line = strings.TrimSpace(line)
		if match := sqlcName.FindStringSubmatch(line); match != nil {
			tags = append(tags, Tag{callerKey, match[1]})
		} else if match := efCallSite.FindStringSubmatch(line); match != nil {
			tags = append(tags, Tag{"file", match[1]})
		} else if line != "" {
			free = append(free, line)
		}
	}
	return tags
}

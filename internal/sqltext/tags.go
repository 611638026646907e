package sqltext

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Tag is a key and its value, decoded, from a comment in which an application says where a statement comes from.
type Tag struct{ Key, Value string }

// Tags are in the order in which they were written, each key once.
type Tags []Tag

const (
	maxTags      = 16
	maxTagLength = 200
)

var (
	// sqlcommenter writes key='url%20encoded', and marginalia key:value. Both put commas between. Python's leaves a number bare.
	commenterTag  = regexp.MustCompile(`^\s*([\w.%-]{1,40})=(?:'((?:\\'|[^'])*)'|(-?[\d.]+|True|False))\s*(?:,|$)`)
	marginaliaKey = regexp.MustCompile(`(?:^|,\s?)([A-Za-z_][\w.-]{0,39}):`)
)

func tagsOf(tokens []token) (tags Tags) {
	found := headerTags(tokens)
	for _, t := range tokens {
		if caller := callerIn(blockBody(t)); caller != "" {
			found = append(found, Tag{callerKey, caller})
		} else {
			found = append(found, pairsIn(t)...)
		}
	}
	for _, tag := range found {
		tag.Key = strings.Join(strings.Fields(tag.Key), " ")
		if !tag.holdsPassword() && strings.TrimSpace(tag.Value) != "" && len(tags) < maxTags && tags.Get(tag.Key) == "" {
			oneLine := strings.Join(strings.Fields(tag.Value), " ")
			tag.Value = strings.TrimSpace(strings.ToValidUTF8(oneLine[:min(len(oneLine), maxTagLength)], ""))
			tags = append(tags, tag)
		}
	}
	return tags
}

// blockBody is "" unless the token is a block comment, and no hint to the optimizer.
func blockBody(t token) string {
	if t.class != comment || !strings.HasPrefix(t.text, "/*") || strings.HasPrefix(t.text, "/*+") {
		return ""
	}
	return strings.TrimSpace(t.text[2 : len(t.text)-2])
}

// pairsIn is nil unless the token is a comment that has nothing but keys and their values.
func pairsIn(t token) Tags {
	body := blockBody(t)
	if body == "" {
		return nil
	}
	return append(commenterTags(body), marginaliaTags(body)...)
}

func (tag Tag) holdsPassword() bool {
	return HoldsPassword(tag.Key+"="+tag.Value) || HoldsPassword(decodeTag(tag.Value))
}

func commenterTags(body string) (tags Tags) {
	for body != "" {
		match := commenterTag.FindStringSubmatch(body)
		if match == nil {
			return nil
		}
		tags = append(tags, Tag{decodeTag(match[1]), decodeTag(match[2] + match[3])})
		body = body[len(match[0]):]
	}
	return tags
}

// decodeTag allows for Python's sqlcommenter, which doubles each % for a driver that does not always halve them.
func decodeTag(text string) string {
	text = strings.NewReplacer(`\'`, "'", "%%", "%").Replace(text)
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

func marginaliaTags(body string) (tags Tags) {
	keys := marginaliaKey.FindAllStringSubmatchIndex(body, maxTags)
	if len(keys) == 0 || keys[0][0] != 0 {
		return nil
	}
	for i, key := range keys {
		value := body[key[1]:]
		if i+1 < len(keys) {
			value = body[key[1]:keys[i+1][0]]
		}
		if strings.HasPrefix(value, " ") || strings.HasPrefix(value, "//") { // a sentence, or a URL
			return nil
		}
		tags = append(tags, Tag{body[key[2]:key[3]], value})
	}
	return tags
}

// Get is the value of the first of the keys that is there, or "".
func (tags Tags) Get(keys ...string) string {
	for _, key := range keys {
		if at := slices.IndexFunc(tags, func(tag Tag) bool { return strings.EqualFold(tag.Key, key) }); at >= 0 {
			return tags[at].Value
		}
	}
	return ""
}

// callerKey is that of a comment which only names the code.
const callerKey = "caller"

// The keys by which the frameworks name a place in the code, the most exact first.
var (
	fileKeys       = []string{"source_location", "file", "filename", callerKey, "line"}
	routeKeys      = []string{"route", "endpoint"}
	jobKeys        = []string{"job", "task", "celery_task", "worker_class"}
	controllerKeys = []string{"namespaced_controller", "controller_with_namespace", "controller"}
	actionKeys     = []string{"action", "func", "function"}
	placeKeys      = slices.Concat(fileKeys, routeKeys, jobKeys, controllerKeys, actionKeys)
)

// File is the file and line, as in shop/views.py:42, or "".
func (tags Tags) File() string {
	file, _, _ := strings.Cut(tags.Get(fileKeys...), ":in ") // Ruby adds the method
	if line := tags.Get("line"); line != file && line != "" && span(line, isDigit) == len(line) {
		return file + ":" + line
	}
	return file
}

// Handler is the job, the route, the controller and its action, or a caller beside a file, or "".
func (tags Tags) Handler() string {
	action := strings.Trim(tags.Get(controllerKeys...)+"#"+tags.Get(actionKeys...), "#")
	caller := tags.Get(callerKey)
	if caller == tags.Get(fileKeys...) {
		caller = ""
	}
	return cmp.Or(tags.Get(jobKeys...), tags.Get(routeKeys...), action, caller)
}

// Trace is the id by which the request can be found in the application's own logs, or "".
func (tags Tags) Trace() string {
	if parts := strings.Split(tags.Get("traceparent"), "-"); len(parts) == 4 { // version, trace, span and flags
		return parts[1]
	}
	return tags.Get("traceparent", "trace_id", "traceid", "trace-id", "request_id", "requestid", "request-id", "correlation_id", "job_id", "jid")
}

var (
	perRequestKey = regexp.MustCompile(`(?i)^(trace|span|baggage)|(^|[_.-])(p?id|jid|uuid|time|timestamp)$|^(request|correlation|session)id$`)
	looksLikeID   = regexp.MustCompile(`^(\d+|[[:xdigit:]-]{16,}|[0-9A-Z]{26})$`)
	queryString   = regexp.MustCompile(`\?\w+=.*`)
)

// Lasting leaves out what differs for each request: such keys as traceparent, and the ids in a route.
func (tags Tags) Lasting() (lasting Tags) {
	for _, tag := range tags {
		switch {
		case ContainsFold(routeKeys, tag.Key):
			lasting = append(lasting, Tag{tag.Key, withoutIDs(queryString.ReplaceAllString(tag.Value, ""), "/")})
		case tag.Key == callerKey:
			lasting = append(lasting, Tag{tag.Key, withoutIDs(tag.Value, " ")})
		case ContainsFold(placeKeys, tag.Key), !perRequestKey.MatchString(tag.Key) && !looksLikeID.MatchString(tag.Value):
			lasting = append(lasting, tag)
		}
	}
	return lasting
}

func withoutIDs(text, separator string) string {
	segments := strings.Split(text, separator)
	for i, segment := range segments {
		if looksLikeID.MatchString(segment) {
			segments[i] = ":id"
		}
	}
	return strings.Join(segments, separator)
}

// Place keeps only the keys that name a place in the code. Any other key may differ for each request.
func (tags Tags) Place() Tags {
	return slices.DeleteFunc(slices.Clone(tags), func(tag Tag) bool { return !ContainsFold(placeKeys, tag.Key) })
}

// Site is what tells two places apart. A route can have a product's name in it, so it counts only where nothing else names the code.
func (tags Tags) Site() string {
	place := tags.Lasting().Place()
	if code := slices.DeleteFunc(slices.Clone(place), func(tag Tag) bool { return ContainsFold(routeKeys, tag.Key) }); len(code) > 0 {
		return code.Comment()
	}
	return place.Comment()
}

// Comment writes the tags as sqlcommenter does, or is "" for none.
func (tags Tags) Comment() string {
	if len(tags) == 0 {
		return ""
	}
	pairs := make([]string, len(tags))
	for i, tag := range tags {
		pairs[i] = url.QueryEscape(tag.Key) + "='" + url.QueryEscape(tag.Value) + "'"
	}
	return "/*" + strings.Join(pairs, ",") + "*/"
}

// TaggedShape is the shape with the lasting tags before it. It is equal for each run of one line of code.
func (st *Statement) TaggedShape() string {
	if comment := st.Tags.Lasting().Comment(); comment != "" {
		return comment + " " + st.Shape
	}
	return st.Shape
}

// ContainsFold reports whether a name is among others, in any letter case.
func ContainsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

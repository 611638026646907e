// Package optfile reads MySQL option files as the mysql client does.
package optfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxSize  = 1 << 20
	maxDepth = 10
)

// Option is one setting, in the order read: a later one overrides an earlier.
type Option struct {
	Group string
	// Name is in lower case, with dashes for underscores.
	Name  string
	Value string
	// Bare is set for a name with no equals sign.
	Bare bool
	File string
}

// Choice holds the flags that choose the files and the groups.
type Choice struct {
	NoDefaults, NoLoginPaths bool
	File                     string
	ExtraFile                string
	GroupSuffix              string
	LoginPath                string
	// Group is one more group to read, in any of the files. It beats the others.
	Group string
}

// Load reads the groups from every option file, in MySQL's order. It warns of
// each file that it passes over.
func Load(c Choice, groups []string, warn func(string)) ([]Option, error) {
	if c.Group == "" {
		return load(c, groups, warn)
	}
	options, err := load(c, append(slices.Clone(groups), c.Group), warn)
	outside := func(o Option) bool { return o.Group != strings.ToLower(c.Group) }
	own := slices.DeleteFunc(slices.Clone(options), outside)
	if err == nil && len(own) == 0 {
		err = fmt.Errorf("no option file has a group or a login path %q", c.Group)
	}
	// A group that gives an address must not be led to another's socket.
	if slices.ContainsFunc(own, func(o Option) bool { return o.Name == "host" || o.Name == "port" }) {
		options = append(options, Option{Name: "protocol", Value: "tcp"})
	} else if slices.ContainsFunc(own, func(o Option) bool { return o.Name == "socket" }) {
		options = append(options, Option{Name: "protocol", Value: "socket"})
	}
	return append(options, own...), err
}

func load(c Choice, groups []string, warn func(string)) ([]Option, error) {
	if c.GroupSuffix == "" {
		c.GroupSuffix = os.Getenv("MYSQL_GROUP_SUFFIX")
	}
	r := reader{groups: withSuffix(groups, c.GroupSuffix), warn: warn}
	for _, path := range c.files() {
		err := r.file(path, 0)
		switch named := path == c.File || path == c.ExtraFile; {
		case !named && errors.Is(err, fs.ErrNotExist):
		case !named && errors.Is(err, fs.ErrPermission):
			warn(path + " is ignored, because it cannot be read")
		case err != nil:
			return nil, err
		}
	}
	if c.NoLoginPaths && c.LoginPath != "" {
		return nil, errors.New("--login-path needs the file that --no-login-paths turns off; leave one of them out")
	} else if c.NoLoginPaths {
		return r.options, nil
	}
	if c.LoginPath != "" {
		r.groups = append(r.groups, withSuffix([]string{c.LoginPath}, c.GroupSuffix)...)
	}
	// As with mysql, the login file is read even under --no-defaults.
	if err := r.loginFile(); err != nil {
		return nil, err
	}
	if c.LoginPath != "" && !slices.ContainsFunc(r.options, func(o Option) bool { return strings.HasPrefix(o.Group, strings.ToLower(c.LoginPath)) }) {
		return nil, fmt.Errorf("there is no login path %q; mysql_config_editor print --all lists them", c.LoginPath)
	}
	return r.options, nil
}

func withSuffix(groups []string, suffix string) []string {
	var all []string
	for _, g := range groups {
		all = append(all, strings.ToLower(g), strings.ToLower(g+suffix))
	}
	return all
}

func (c Choice) files() []string {
	switch {
	case c.NoDefaults:
		return nil
	case c.File != "":
		return []string{c.File}
	}
	files := []string{"/etc/my.cnf", "/etc/mysql/my.cnf"}
	switch runtime.GOOS {
	case "darwin":
		files = append(files, "/usr/local/etc/my.cnf", "/opt/homebrew/etc/my.cnf")
	case "windows":
		dir := os.Getenv("WINDIR")
		files = []string{dir + `\my.ini`, dir + `\my.cnf`, `C:\my.ini`, `C:\my.cnf`}
	}
	if dir := os.Getenv("MYSQL_HOME"); dir != "" {
		files = append(files, filepath.Join(dir, "my.cnf"))
	}
	if c.ExtraFile != "" {
		files = append(files, c.ExtraFile)
	}
	if home, err := os.UserHomeDir(); err == nil {
		files = append(files, filepath.Join(home, ".my.cnf"))
	}
	return files
}

type reader struct {
	groups  []string
	warn    func(string)
	options []Option
}

func readLimited(path string) ([]byte, fs.FileMode, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, fmt.Errorf("option file: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, 0, fmt.Errorf("option file: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err == nil && len(data) > maxSize {
		err = fmt.Errorf("%s is larger than 1 MB, so it is not an option file", path)
	}
	return data, info.Mode(), err
}

func (r *reader) file(path string, depth int) error {
	data, mode, err := readLimited(path)
	if err != nil {
		return err
	}
	if mode.IsRegular() && mode&0o002 != 0 && runtime.GOOS != "windows" {
		r.warn(path + " is ignored, because anyone can write to it; run chmod o-w on it")
		return nil
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return r.parse(path, data, depth)
}

// parse names lines by number and never quotes them: any may hold a password.
func (r *reader) parse(path string, data []byte, depth int) error {
	group := ""
	for i, raw := range bytes.Split(bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), []byte("\n")) {
		line := strings.Trim(string(raw), blanks)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '!':
			if err := r.include(path, strings.TrimSpace(line[1:]), depth); err != nil {
				return err
			}
		case line[0] == '[':
			name, _, closed := strings.Cut(line[1:], "]")
			if group = strings.ToLower(strings.TrimSpace(name)); !closed || group == "" {
				return fmt.Errorf("%s, line %d: write a group's name as [client]", path, i+1)
			}
		case group == "":
			return fmt.Errorf("%s, line %d: text before the first group; put [client] above it, or # in front of it", path, i+1)
		case slices.Contains(r.groups, group):
			name, value, assigned := strings.Cut(withoutComment(line), "=")
			name = strings.ReplaceAll(strings.ToLower(strings.Trim(name, blanks)), "_", "-")
			r.options = append(r.options, Option{Group: group, Name: name, Value: unquote(value), Bare: !assigned, File: path})
		}
	}
	return nil
}

func (r *reader) include(from, directive string, depth int) error {
	if depth >= maxDepth {
		return fmt.Errorf("%s: !include is nested more than %d deep; look for a file that includes itself", from, maxDepth)
	}
	var paths []string
	if dir, ok := strings.CutPrefix(directive, "includedir"); ok {
		dir = strings.TrimSpace(dir)
		entries, err := os.ReadDir(dir)
		if err != nil {
			r.warn(fmt.Sprintf("%s: !includedir is ignored: %v", from, err))
		}
		for _, e := range entries {
			if ext := filepath.Ext(e.Name()); ext == ".cnf" || ext == ".ini" && runtime.GOOS == "windows" {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
	} else if path, ok := strings.CutPrefix(directive, "include"); ok {
		paths = []string{strings.TrimSpace(path)}
	}
	for _, path := range paths {
		// mysql passes over an included file that it cannot open.
		var unopened *fs.PathError
		if err := r.file(path, depth+1); err != nil && !errors.As(err, &unopened) {
			return err
		}
	}
	return nil
}

const blanks = " \t\v\f"

// withoutComment cuts at the first # outside quotes. A ; starts a comment
// only at the start of a line.
func withoutComment(line string) string {
	quote, escaped := byte(0), false
	for i := range len(line) {
		switch c := line[i]; {
		case (c == '\'' || c == '"') && !escaped && quote == 0:
			quote = c
		case c == quote && !escaped:
			quote = 0
		case c == '#' && quote == 0:
			return line[:i]
		}
		escaped = quote != 0 && line[i] == '\\' && !escaped
	}
	return line
}

// Any other backslash stays, as in prompt=\u@\h.
var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\b`, "\b", `\s`, " ", `\"`, `"`, `\'`, "'", `\\`, `\`)

func unquote(value string) string {
	value = strings.Trim(value, blanks)
	if n := len(value); n >= 2 && (value[0] == '"' || value[0] == '\'') && value[n-1] == value[0] {
		value = value[1 : n-1]
	}
	return escapes.Replace(value)
}

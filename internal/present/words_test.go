package present

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/model"
)

func TestEachCodeHasItsWords(t *testing.T) {
	codes := append(slices.Clone(reason.All()), model.Quoted)
	for _, r := range remedy.All() {
		codes = append(codes, r.Code)
	}
	for _, code := range codes {
		if text := Say(model.Reason{Code: code}); forms[code] == "" || strings.ContainsAny(text, "{}") {
			t.Errorf("%s reads %q", code, text)
		}
	}
	if len(codes) != len(forms) {
		t.Errorf("there are %d codes, and words for %d", len(codes), len(forms))
	}
}

// The packages that observe, track and judge.
var speechless = []string{"model", "source", "internal/diagnose", "internal/killing", "internal/locking", "internal/indexing", "internal/monitor",
	"internal/reason", "internal/remedy", "internal/study", "internal/timeline", "internal/track"}

var (
	prose = regexp.MustCompile(`\b[a-z]+ [a-z]+ [a-z]+\b`)
	isSQL = regexp.MustCompile(`\b(SELECT|FROM|WHERE|SHOW|AND|JOIN)\b`)
	// These files know the servers' own states, name what is read from them, or stand in for a report.
	serversWords = regexp.MustCompile(`resolve/(states|replication)\.go|paste_threads\.go|facts\.go|tidb/resolve_deadlocks\.go`)
)

func TestOnlyThisPackageMakesSentences(t *testing.T) {
	for _, dir := range speechless {
		err := filepath.WalkDir(filepath.Join("..", "..", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || serversWords.MatchString(filepath.ToSlash(path)) {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			ast.Inspect(file, func(n ast.Node) bool {
				if text, is := n.(*ast.BasicLit); is && prose.MatchString(text.Value) && !isSQL.MatchString(text.Value) {
					t.Errorf("%s says %s; give that a code in the reason package", path, text.Value)
				}
				return !makesAnError(n)
			})
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// An error keeps its own text, as everywhere in Go.
func makesAnError(n ast.Node) bool {
	call, is := n.(*ast.CallExpr)
	if !is {
		return false
	}
	name, is := call.Fun.(*ast.SelectorExpr)
	return is && (name.Sel.Name == "Errorf" || name.Sel.Name == "New")
}

package limit

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// units has what may follow a figure in the manual, and the constants of the package time.
var units = map[string]int64{
	"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "MB": 1e6,
	"ms": int64(time.Millisecond), "s": int64(time.Second), "minute": int64(time.Minute), "hour": int64(time.Hour), "day": int64(24 * time.Hour),
	"Second": int64(time.Second), "Minute": int64(time.Minute), "Hour": int64(time.Hour),
}

// Most limits are private to their packages, so this reads them from the source.
func TestTheManualsLimitsAreThoseOfTheCode(t *testing.T) {
	t.Parallel()
	code, constants := source{t, map[string]map[string]ast.Expr{}}, map[string]string{}
	for line := range strings.Lines(readText(t, "testdata/constants.txt")) {
		if start, names, _ := strings.Cut(line, " |"); line[0] != '#' {
			constants[start] = strings.TrimSpace(names)
		}
	}
	row, markup := regexp.MustCompile(`(?m)^\| (.*?) \| (.*?) \|`), regexp.MustCompile("\\]\\([^)]*\\)|[\\[`]")
	for _, cells := range row.FindAllStringSubmatch(readText(t, "../../docs/limits.md"), -1) {
		what, start := markup.ReplaceAllString(cells[1], ""), ""
		for s := range constants {
			if strings.HasPrefix(what, s) && len(s) > len(start) {
				start = s
			}
		}
		if start == "" && what != "What" {
			t.Errorf("testdata/constants.txt has no line for %q", what)
		}
		if names := constants[start]; names != "" {
			if want := code.values(names); !slices.Equal(figures(cells[2]), want) {
				t.Errorf("%s: the manual says %q, and the code has %d", what, cells[2], want)
			}
		}
		delete(constants, start)
	}
	for start := range constants {
		t.Errorf("the manual has no limit that begins %q", start)
	}
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var figure = regexp.MustCompile(`(\d+(?:,\d{3})*)(?: (KiB|MiB|GiB|MB|ms|s\b|minute|hour|day))?`)

// figures returns the numbers in a text, with sizes in bytes and times in nanoseconds.
func figures(text string) (all []int64) {
	for _, found := range figure.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseInt(strings.ReplaceAll(found[1], ",", ""), 10, 64) // it is only digits
		all = append(all, n*units[found[2]])
	}
	return all
}

// A source evaluates the whole-number constants of the packages in internal.
type source struct {
	t        *testing.T
	packages map[string]map[string]ast.Expr
}

// values evaluates a list of expressions, such as "session.MaxBytes / 4, 16".
func (s source) values(list string) (all []int64) {
	for text := range strings.SplitSeq(list, ", ") {
		e, err := parser.ParseExpr(text)
		if err != nil {
			s.t.Fatalf("%s: %v", text, err)
		}
		n, _ := constant.Int64Val(constant.ToInt(s.evaluate("", e)))
		all = append(all, n)
	}
	return all
}

func (s source) evaluate(pkg string, e ast.Expr) constant.Value {
	switch e := e.(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0)
	case *ast.CallExpr: // a conversion
		return s.evaluate(pkg, e.Args[0])
	case *ast.SelectorExpr:
		return s.evaluate(e.X.(*ast.Ident).Name, e.Sel)
	case *ast.Ident:
		if pkg == "time" {
			return constant.MakeInt64(units[e.Name])
		}
		if value := s.constants(pkg)[e.Name]; value != nil {
			return s.evaluate(pkg, value)
		}
	case *ast.BinaryExpr:
		x, y := s.evaluate(pkg, e.X), s.evaluate(pkg, e.Y)
		if e.Op == token.SHL {
			bits, _ := constant.Uint64Val(y)
			return constant.Shift(x, e.Op, uint(bits))
		}
		return constant.BinaryOp(x, e.Op, y)
	}
	s.t.Fatalf("cannot evaluate %v in the package %s", e, pkg)
	return nil
}

func (s source) constants(pkg string) map[string]ast.Expr {
	if s.packages[pkg] != nil {
		return s.packages[pkg]
	}
	named := map[string]ast.Expr{}
	paths, _ := filepath.Glob(filepath.Join("..", strings.ReplaceAll(pkg, "_", "/"), "*.go")) // the pattern is valid
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			s.t.Fatal(err)
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.ValueSpec); ok {
				for i, value := range spec.Values {
					named[spec.Names[i].Name] = value
				}
			}
			_, isFunction := n.(*ast.FuncDecl)
			return !isFunction
		})
	}
	s.packages[pkg] = named
	return named
}

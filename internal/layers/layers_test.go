package layers

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

const module = "github.com/tidings/tidings/"

// A layer is packages that may import each other, and the layers that it uses.
// A package's folders belong where it does, unless they are named themselves.
type layer struct {
	name, packages, uses string
	// A deciding layer does no I/O and draws no random numbers, so a replay agrees with the first run.
	deciding bool
	nats     bool
}

// The layers run from the top down, and use only later ones.
var layers = []layer{
	{name: "tests", packages: "acceptance faults isolation layers testkit accesstest languagetest", uses: "client services values"},
	{name: "commands", packages: "cmd cli demo rulefile", uses: "server front-ends client spaces broker services diagnosis engines values"},
	{name: "embedding", packages: "embedded", uses: "server client broker"},
	{name: "server", packages: "server", uses: "front-ends client spaces broker journal services values"},
	{name: "front-ends", packages: "httpapi source wsn wsn/topic mqtt webhook link sitequery console", uses: "client spaces broker services federation sessions diagnosis values"},
	{name: "client", packages: "client"},
	{name: "spaces", packages: "spaces", uses: "broker journal services values"},
	{name: "broker", packages: "broker", uses: "services storage journal state entries federation sessions engines values"},
	{name: "storage", packages: "commit history", uses: "journal services entries values"},
	{name: "journal", packages: "journal membership placement store tunnel", uses: "services values", nats: true},
	{name: "services", packages: "access ticket chain port limit relay share timing httpconn", uses: "values"},
	{name: "state", packages: "state feed scan dedupe", uses: "entries federation sessions engines values", deciding: true},
	{name: "entries", packages: "entry", uses: "federation values", deciding: true},
	{name: "federation", packages: "federation interest", uses: "engines values", deciding: true},
	{name: "sessions", packages: "session", uses: "values", deciding: true},
	{name: "diagnosis", packages: "diagnose", uses: "engines values", deciding: true},
	{name: "engines", packages: "match latest offline engine correlate aggregate index", uses: "values", deciding: true},
	{name: "values", packages: "annotate attempt bytescan dfa regex language publication input notification template subscription bodies origin level problem codec delta prefetch ring prose topic packet message", deciding: true},
}

// impure lists what a deciding layer may not import, each with its folders.
var impure = []string{"os", "net", "syscall", "log", "math/rand", "crypto/rand", "golang.org/x/sys"}

// harmless lists the exceptions: addresses are mere values, problem names HTTP's statuses,
// and two packages ask which instructions the processor has, which changes no result.
func harmless(importer, imported string) bool {
	return imported == "net/netip" || importer == "internal/problem" && imported == "net/http" ||
		(importer == "internal/publication" || importer == "internal/bytescan") && imported == "golang.org/x/sys/cpu"
}

// layerOf goes by the innermost folder of a package's path that has a place. Where
// two folders have one name, the higher layer lists its own with its parent.
func layerOf(pkg string) (layer, bool) {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		for _, l := range layers {
			if slices.ContainsFunc(strings.Fields(l.packages), func(name string) bool { return strings.HasSuffix("/"+pkg, "/"+name) }) {
				return l, true
			}
		}
	}
	return layer{}, false
}

// breach says what is wrong with an import, or returns nil.
func breach(importer, imported string) error {
	from, placed := layerOf(importer)
	if !placed {
		return fmt.Errorf("%s has no place in the table of layers", importer)
	}
	isUnder := func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") }
	if own, isOwn := strings.CutPrefix(imported, module); isOwn {
		if to, _ := layerOf(own); to.name != from.name && !slices.Contains(strings.Fields(from.uses), to.name) {
			return fmt.Errorf("%s imports %s, but the layer %q does not use %q", importer, own, from.name, to.name)
		}
	} else if isUnder("github.com/nats-io") && !from.nats {
		return fmt.Errorf("%s imports %s, but only the journal's packages know of NATS", importer, imported)
	} else if from.deciding && slices.ContainsFunc(impure, isUnder) && !harmless(importer, imported) {
		return fmt.Errorf("%s imports %s, but the layer %q only decides", importer, imported, from.name)
	}
	return nil
}

// Files are parsed, not built, so that those of every system count.
func TestImportsRunDownwards(t *testing.T) {
	root, files := os.DirFS(testkit.Root(t)), 0
	err := fs.WalkDir(root, ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file.IsDir() && name != "." && (name == "bench" || file.Name() == "testdata" || file.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		files++
		imports, err := importsOf(root, name)
		for _, imported := range append(imports, "") { // a file with no imports needs a place too
			if wrong := breach(path.Dir(name), imported); wrong != nil {
				t.Errorf("%s: %v", file.Name(), wrong)
				break
			}
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func importsOf(root fs.FS, name string) (imports []string, err error) {
	source, err := fs.ReadFile(root, name)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	for _, spec := range parsed.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		imports = append(imports, imported)
	}
	return imports, nil
}

func TestALayerUsesOnlyLaterOnes(t *testing.T) {
	for i, l := range layers {
		for used := range strings.FieldsSeq(l.uses) {
			if !slices.ContainsFunc(layers[i+1:], func(later layer) bool { return later.name == used && (later.deciding || !l.deciding) }) {
				t.Errorf("%q may not use %q", l.name, used)
			}
		}
	}
}

func TestPlantedBreachesAreFound(t *testing.T) {
	for _, planted := range [][2]string{
		{"internal/state", module + "internal/broker"},
		{"internal/wsn/topic", module + "internal/state"},
		{"match", module + "internal/broker"},
		{"client", module + "internal/problem"},
		{"internal/broker", "github.com/nats-io/nats.go"},
		{"internal/index", "os"},
		{"internal/publication", "golang.org/x/sys/unix"},
		{"internal/correlate", "math/rand/v2"},
		{"internal/newcomer", "fmt"},
	} {
		if breach(planted[0], planted[1]) == nil {
			t.Errorf("%s may import %s", planted[0], planted[1])
		}
	}
}

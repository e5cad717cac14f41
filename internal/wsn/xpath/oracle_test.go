package xpath

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// grammar gives the choices for each capital letter, the simplest first.
var grammar = map[rune][]string{
	'B': {"P", "V=V", "V!=V", "V>V", "V<=V", "not(P)", "P and B", "P or B", "contains(V,V)", "starts-with(V,V)"},
	'V': {"P", "P", "1", "9", "'xy'", "''", "true()", "count(P)", "sum(P)", "string(P)", "name(P)", "string-length(P)", "(P)+1", "(P) mod 2", "substring(P,2)"},
	'P': {"S", "//S", "/r/S", "S/S", "S//S", "//S/S", "(P|P)", "(P)[F]", "(P)[F]/S", "S/@k", "//@*/..", ".", ".."},
	'S': {"T", "T", "T[F]", "AT", "AT[F]", "T[F][F]"},
	'A': {"descendant::", "ancestor::", "following-sibling::", "preceding-sibling::", "following::", "preceding::", "self::", "ancestor-or-self::"},
	'T': {"a", "b", "c", "*", "t:a", "t:*", "text()", "node()"},
	'F': {"1", "2", "last()", "position()>1", "B", "B"},
}

func generate(random *rand.Rand, rule string, depth int) string {
	var text strings.Builder
	for _, r := range rule {
		switch choices := grammar[r]; {
		case choices == nil:
			text.WriteRune(r)
		case depth == 0:
			text.WriteString(generate(random, choices[0], 0))
		default:
			text.WriteString(generate(random, choices[random.IntN(len(choices))], depth-1))
		}
	}
	return text.String()
}

func TestAgreesWithLibxml2(t *testing.T) {
	const document = `<r xmlns:t="urn:t" k="7"><a k="1">10</a><a k="2"><a>3</a><b>9</b></a><b>x<!--n-->y</b><c><a>1</a><b k="1"/><t:a>2</t:a></c></r>`
	file := filepath.Join(t.TempDir(), "document.xml")
	root, err := xmltree.Parse(document)
	if err != nil || os.WriteFile(file, []byte(document), 0o600) != nil {
		t.Fatal("no document to test on: ", err)
	}
	var conditions []string
	for random := testkit.Rand(t); len(conditions) < 5000; {
		if text := generate(random, "B", 8); len(text) < 200 { // the shell's lines are short
			conditions = append(conditions, text)
		}
	}
	shell := exec.Command(testkit.Program(t, "xmllint"), "--shell", file)
	shell.Stdin = strings.NewReader("setns t=urn:t\nxpath boolean(/r[boolean(" + strings.Join(conditions, ")])\nxpath boolean(/r[boolean(") + ")])\n")
	output, err := shell.Output()
	answers := regexp.MustCompile(`Boolean : (true|false)`).FindAllSubmatch(output, -1)
	if len(answers) != len(conditions) {
		t.Fatalf("xmllint gave %d answers: %v", len(answers), err)
	}
	for i, text := range conditions {
		c, err := Compile(text, root, level.Latest)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := c.Holds(root, 10_000_000); err != nil || got != (string(answers[i][1]) == "true") {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
}

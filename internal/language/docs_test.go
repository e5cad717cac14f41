package language

import (
	"os"
	"regexp"
	"testing"
)

func TestReferenceExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/language.md")
	if err != nil {
		t.Fatal(err)
	}
	find := func(expression string) [][]string {
		found := regexp.MustCompile(expression).FindAllStringSubmatch(string(page), -1)
		if len(found) == 0 {
			t.Fatalf("the page has nothing like %s", expression)
		}
		return found
	}
	for _, example := range append(find(`(?m)^([{!]?\[[^\]]*,[^\]]*,.*)$`), find("\\| `(\\[[^`]*)` \\|")...) {
		if got := mustParse(t, example[1]).Warnings; got != nil {
			t.Errorf("%s: %v", example[1], got)
		}
	}
	for _, row := range find("\\| `(\\[[^`]*)` \\| `(\\{[^`]*)` \\| (yes|no) \\|") {
		if mustParse(t, row[1]).Filters[0].Matches(mustPublish(t, row[2])) != (row[3] == "yes") {
			t.Errorf("the page is wrong about %s", row[0])
		}
	}
}

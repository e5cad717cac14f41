package embedded_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualShowsCodeThatIsTested(t *testing.T) {
	unindented := func(path string) string {
		text, err := os.ReadFile(path)
		check(t, err)
		return strings.ReplaceAll(string(text), "\t", "")
	}
	sources := []string{"example_test.go", "tidingstest/tidingstest_test.go", "../match/matcher_example_test.go"}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(unindented("../docs/go.md"), -1)
	if len(blocks) != len(sources) {
		t.Fatalf("the page has %d blocks of Go", len(blocks))
	}
	for i, source := range sources {
		if !strings.Contains(unindented(source), blocks[i][1]) {
			t.Errorf("%s does not have\n%s", source, blocks[i][1])
		}
	}
}

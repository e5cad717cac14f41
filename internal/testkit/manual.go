package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ManualBlock returns the first block of code in a language on a page of the
// manual. The edits are pairs of old text, which must be there, and new.
func ManualBlock(t testing.TB, page, language string, edits ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), "docs", page))
	_, rest, _ := strings.Cut(string(text), "```"+language+"\n")
	block, _, found := strings.Cut(rest, "```\n")
	if !found {
		t.Fatalf("%s has no block of %s: %v", page, language, err)
	}
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(block, edits[i]) {
			t.Fatalf("the %s in %s has no %q", language, page, edits[i])
		}
	}
	return strings.NewReplacer(edits...).Replace(block)
}

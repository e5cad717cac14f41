package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestPageOnPADRESIsRight(t *testing.T) {
	rows := regexp.MustCompile("\\| `(\\[[^`]*)` \\| `(\\[[^`]*)` \\| (yes|no) \\|").FindAllStringSubmatch(readPage(t, "padres.md"), -1)
	if len(rows) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, row := range rows {
		if stdout, stderr, status := runHere(t, false, row[2], "match", row[1]); status != exitOK || (stdout != "") != (row[3] == "yes") {
			t.Errorf("the page is wrong about %s: %s%s", row[0], stdout, stderr)
		}
	}
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	page := readPage(t, "commands.md")
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			if !strings.Contains(page, "`"+command.Name()) {
				t.Errorf("commands.md leaves out %q", command.CommandPath())
			}
			if command.Name() != "completion" {
				check(command)
			}
		}
	}
	check(new(app).rootCommand())
}

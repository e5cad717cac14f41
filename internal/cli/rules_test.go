package cli

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
)

func TestTheLanguageSummarysFiltersAreRight(t *testing.T) {
	filters := 0
	for line := range strings.Lines(languageTopic().Long) {
		if filter, found := strings.CutPrefix(line, "    "); found && filter[0] != ' ' {
			filters++
			if pattern, err := language.Parse(filter); err != nil || len(pattern.Warnings) > 0 {
				t.Errorf("%s is refused or warned of: %v", filter, err)
			}
		}
	}
	if filters == 0 {
		t.Error("the summary has no filters")
	}
}

func TestATerminalShowsTheValueThatFired(t *testing.T) {
	stdout, _, _ := runHere(t, true, "[id,7][n,1]\n[id,7][n,2]", "match", "[id,eq,$I][n,eq,$N] having sum($N) > 2 per $I within 1m")
	want := "match 1 $I=7 $N=2 sum($N)=3\n  @1 {\"id\": 7, \"n\": 1}\n  @2 {\"id\": 7, \"n\": 2}\n"
	if got := colours.ReplaceAllString(stdout, ""); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileShowsOnlyItsFirstWarnings(t *testing.T) {
	filters := strings.Repeat("[a,eq,'\x1b[2J'] && [b,eq,2]\n", maxFileWarnings+3)
	_, stderr, status := runHere(t, false, filters, "match", "--filters", "-", "../../docs/examples/orders.jsonl")
	if status != exitOK || strings.Count(stderr, "^\n") != maxFileWarnings || !strings.Contains(stderr, "3 more warnings") || strings.Contains(stderr, "\x1b") {
		t.Errorf("status %d: %q", status, stderr)
	}
}

func TestTheSummaryOfLatePublicationsNamesTheLongestWait(t *testing.T) {
	var left leftOut
	pattern, err := language.Parse("[a, eq, $A] by 'the time' per $A")
	if err != nil {
		t.Fatal(err)
	}
	for _, wait := range []string{"10s", "2h", "5m"} {
		left.addGap(&client.Notification{Late: 2, Reason: "2 publications were left out as late, such as 1 (late " + wait + " would have waited)"}, pattern, false)
	}
	if left.inGaps[0] != 6 || left.details[0] != "such as 1 (late 2h would have waited)" || left.by != "by 'the time' per $A late 2h" {
		t.Errorf("got %+v", left)
	}
}

func TestAFilterWithCommentsKeepsToItsTable(t *testing.T) {
	url := startBroker(t)
	succeed(t, url, "", "sub", "create", "noted", "# why \x1b[2J\r\n[a, eq, 1] # one\n\t[b, eq, '#']")
	for command, want := range map[string]string{
		"list":       "inbox noted [a, eq, 1][b, eq, '#']|",
		"show noted": `|Filter # why \u001b[2J| [a, eq, 1] # one| [b, eq, '#']|Consumer`,
	} {
		stdout, _, _ := runHere(t, true, "", strings.Fields("sub "+command+" --server "+url)...)
		if got := strings.Join(strings.Fields(strings.ReplaceAll(stdout, "\n", "|")), " "); !strings.Contains(got, want) {
			t.Errorf("%s shows %s, and lacks %s", command, got, want)
		}
	}
}

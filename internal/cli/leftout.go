package cli

import (
	"cmp"
	"regexp"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
)

// leftOutCauses is in the order of leftOutCounts.
var leftOutCauses = [...]struct{ name, word, detail, advice string }{
	{"late", "late", "with a time behind the clock", `; if the input is out of order, allow for it as in "by ts late 1h"`},
	{"unreadable", "unreadable", `with no instant at the name after "by"`, "; write times as 2026-01-31T12:00:00Z or in Unix seconds"},
	{"future-dated", "from the future", "with a time more than a minute from now", ""},
}

type leftOutCounts [len(leftOutCauses)]uint64

func leftOutBy(n *client.Notification) leftOutCounts {
	return leftOutCounts{n.Late, n.Unreadable, n.Future}
}

func isLeftOutGap(n *client.Notification) bool {
	return n.Kind == client.Gap && leftOutBy(n) != leftOutCounts{}
}

// A leftOut sums up what "by" left out of one run, so that a command that ends
// can say it once, however many gaps told of it.
type leftOut struct {
	// inGaps counts what all gaps told of, and printed what was passed on at once.
	inGaps, printed leftOutCounts
	// atEnd is the total, if the run got so far. An earlier release gives only that.
	atEnd leftOutCounts
	// details holds a gap's words for each cause. For late, they name the longest wait.
	details     [len(leftOutCauses)]string
	longestWait time.Duration
}

// A gap's reason has a clause for each cause. One worded otherwise only loses its example.
var (
	leftOutClause = regexp.MustCompile(`(?:^|; )[\d,]+ publications? (?:was|were) left out as ([a-z -]+), `)
	leftOutWait   = regexp.MustCompile(`\(late (\w+) would have waited\)$`)
)

func (l *leftOut) addGap(n *client.Notification, printed bool) {
	for cause, count := range leftOutBy(n) {
		if l.inGaps[cause] += count; printed {
			l.printed[cause] += count
		}
	}
	end := len(n.Reason)
	clauses := leftOutClause.FindAllStringSubmatchIndex(n.Reason, -1)
	for i := len(clauses) - 1; i >= 0; i-- {
		at := clauses[i]
		l.addDetail(n.Reason[at[2]:at[3]], n.Reason[at[1]:end])
		end = at[0]
	}
}

func (l *leftOut) addDetail(word, detail string) {
	var wait time.Duration
	if found := leftOutWait.FindStringSubmatch(detail); found != nil {
		wait, _ = publication.ParseDuration(found[1]) // 0 keeps the earlier detail
	}
	for i, cause := range leftOutCauses {
		if cause.word == word && (l.details[i] == "" || wait > l.longestWait) {
			l.details[i], l.longestWait = detail, max(l.longestWait, wait)
		}
	}
}

// warnOfLeftOut reports what has not been printed yet.
func (a *app) warnOfLeftOut(l *leftOut) {
	for i, cause := range leftOutCauses {
		count := max(l.inGaps[i], l.atEnd[i]) - l.printed[i]
		if leftOutWait.MatchString(l.details[i]) {
			cause.advice = ""
		}
		if count > 0 {
			a.warn("%s left out as %s, %s%s", counted(count, "publication"), cause.name, cmp.Or(l.details[i], cause.detail), cause.advice)
		}
	}
}

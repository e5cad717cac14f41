package cli

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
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
	// by is the option that would have waited so long, if that is known.
	by string
}

func (l *leftOut) add(counts leftOutCounts, told *engine.LeftOut, printed bool) {
	for cause, count := range counts {
		if l.inGaps[cause] += count; printed {
			l.printed[cause] += count
		}
		l.details[cause] = cmp.Or(l.details[cause], told.Details[cause])
	}
	if told.Wait > l.longestWait {
		l.details[0], l.longestWait, l.by = told.Details[0], told.Wait, told.By
	}
}

// A broker's gap has only words, with a clause for each cause. One worded otherwise only loses its example.
var (
	leftOutClause = regexp.MustCompile(`(?:^|; )[\d,]+ publications? (?:was|were) left out as ([a-z -]+), `)
	leftOutWait   = regexp.MustCompile(`\(late (\w+) would have waited\)$`)
)

// addGap is add for a gap that a broker sent for a pattern.
func (l *leftOut) addGap(n *client.Notification, pattern *language.Pattern, printed bool) {
	var told engine.LeftOut
	end := len(n.Reason)
	for _, at := range slices.Backward(leftOutClause.FindAllStringSubmatchIndex(n.Reason, -1)) {
		for i, cause := range leftOutCauses {
			if cause.word == n.Reason[at[2]:at[3]] {
				told.Details[i] = n.Reason[at[1]:end]
			}
		}
		end = at[0]
	}
	if found := leftOutWait.FindStringSubmatch(told.Details[0]); found != nil && pattern.By != nil {
		told.Wait, _ = publication.ParseDuration(found[1]) // 0 keeps the earlier detail
		told.By = pattern.ByWithLate(told.Wait)
	}
	l.add(leftOutBy(n), &told, printed)
}

// warnOfLeftOut reports what has not been printed yet.
func (a *app) warnOfLeftOut(l *leftOut) {
	for i, cause := range leftOutCauses {
		count := max(l.inGaps[i], l.atEnd[i]) - l.printed[i]
		if i == 0 && l.by != "" {
			cause.advice = "; to allow for it, write: " + l.by
		}
		if count > 0 {
			a.warn("%s left out as %s, %s%s", counted(count, "publication"), cause.name, cmp.Or(l.details[i], cause.detail), cause.advice)
		}
	}
}

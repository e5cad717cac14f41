package index

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/topic"
)

const (
	// maxLevelRoutes bounds the levels of one topic filter that the tree may go by.
	maxLevelRoutes = 32
	// noLevel stands for a level past a topic's last. No real one has a slash.
	noLevel = "/"
)

// draftTopics drafts a topic-filter. Those of its operands that have no wildcard are one equality.
func (x *core) draftTopics(at location, p *language.Predicate) {
	items := p.Choices()
	if items == nil {
		items = []language.Predicate{*p}
	}
	var (
		exact []string
		rows  []func(negated bool)
	)
	for i := range items {
		if filter := items[i].Operand.Text(); topic.HasWildcard(filter) {
			rows = append(rows, func(negated bool) { x.draftText(at, textView, opTopic, filter, negated) })
		} else {
			exact = append(exact, startMark+filter+endMark)
		}
	}
	if len(exact) > 0 {
		rows = slices.Insert(rows, 0, func(negated bool) { x.draftLiterals(at, false, exact, negated) })
	}
	if len(rows) == 1 {
		rows[0](p.Negated)
		return
	}
	x.draftGroup(len(rows), p.Negated, func(row int) { rows[row](false) })
}

// offerLevels offers each level of a topic filter that is no wildcard, and the
// place where the topic must end. So the tree takes levels in whichever order tells
// filters apart best, and +/+/7 is found as quickly as 7/+/+.
func (x *core) offerLevels(column uint32, filter string) {
	d, offered := dimension{column: column, kind: byLevel}, len(x.routes)
	for level := range strings.SplitSeq(filter, "/") {
		if level == "#" || d.size == maxFragment || len(x.routes)-offered == maxLevelRoutes {
			return
		}
		if level != "+" {
			x.offer(step{d, levelKey(level)}, recordReadWeight)
		}
		d.size++
	}
	x.offer(step{d, levelKey(noLevel)}, recordReadWeight)
}

func levelKey(level string) uint32 { return hashText(level[:min(len(level), maxFragment)]) }

func (x *matcher) probeLevel(b *branch, values []value) {
	for i := range values {
		if name := values[i].text; len(name) <= topic.MaxBytes {
			x.searchWork += int(b.size)*valueWork + len(name)/compareBytesPerWork
			x.queueChild(b, levelKey(levelAt(name, int(b.size))))
		}
	}
}

// levelAt returns the level that has so many before it, or noLevel.
func levelAt(name string, before int) string {
	for level := range strings.SplitSeq(name, "/") {
		if before--; before < 0 {
			return level
		}
	}
	return noLevel
}

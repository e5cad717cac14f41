package state_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

var addresses = []string{"a", "b", "http://one.test/", "http://two.test/"}

func (w *world) publishSome() { w.publish(w.somePublications()...) }

func (w *world) somePublications() []string {
	publications := make([]string, pick(w, 1, 1, 2, 3, 8))
	for i := range publications {
		ts := fmt.Sprint((w.header.Time + w.beats(-8, 2)) / 1e6)
		if w.chance(5) {
			ts = pick(w, `"soon"`, `"2100-01-01"`)
		}
		publications[i] = fmt.Sprintf(`{"k":%q,"u":%d,"n":%d,"ts":%s}`, pick(w, "a", "b", "c"), w.rand.IntN(2), w.rand.IntN(10), ts)
	}
	return publications
}

// mustStartEmpty reports whether a filter cannot inherit what another holds.
func mustStartEmpty(old, next subscription.Filter) bool {
	return strings.Contains(old.Text+next.Text, "_time") || parse(old).TimeBasis() != parse(next).TimeBasis()
}

// filterLevel returns the level that a broker gives a filter written now.
func (w *world) filterLevel() level.Level {
	if at := w.nodes[0].Level(); at > level.First {
		return at
	}
	return 0
}

// mayUseRules is false until the journal's level allows the whole language.
func (w *world) mayUseRules(percent int) bool {
	return w.filterLevel() >= level.Rules && w.chance(percent)
}

func (w *world) someTerm(keyed, ranged bool) string {
	term := pick(w, "[k,eq,a]", "[k,eq,b]", "[k,eq,c]", "[n,>,3]", "[n,eq,7]", "[k,matches,'^[ab]$']")
	if w.chance(2) { // rare, as it is slow to parse too
		term = `[k,matches,'^[ab]\b|xy{900}']`
	}
	if w.mayUseRules(25) {
		term = pick(w,
			"[n,>,1]{[k,eq,a] || [n,eq,7]}", "[n,<,9] not {[k,eq,a] || [n,>,6]}", "[lower(k),eq,B]", "[k,like,('a*', c)]",
			"[text(n),in,(1, 2, 3, 4)]", "[*,eq,c]",
		)
	}
	if keyed {
		term += "[u,eq,$U]"
	}
	instant := func(low, high int) string {
		return time.Unix(0, w.header.Time+w.beats(low, high)).UTC().Format(time.RFC3339Nano)
	}
	if ranged && w.chance(50) {
		term += "[_start_time,eq," + pick(w, "earliest", "-10s", instant(-30, 6)) + "]"
	}
	if ranged && w.chance(40) {
		term += "[_end_time,eq," + pick(w, "-2s", instant(-6, 40)) + "]"
	}
	return "{" + term + "}"
}

func (w *world) somePlain() string {
	ranged := w.chance(15)
	if w.chance(25) {
		return w.someTerm(false, ranged) + " || " + w.someTerm(false, ranged)
	}
	return w.someTerm(false, ranged)
}

func (w *world) someComposite() string {
	keyed := w.chance(70)
	var text string
	if w.mayUseRules(30) {
		text = w.someAggregate(keyed)
	} else {
		text = w.someJoin(keyed)
	}
	if w.chance(20) {
		text += fmt.Sprint(" quiet ", time.Duration(w.beats(1, 8)))
	}
	if w.chance(25) {
		if text += " by ts"; keyed && w.mayUseRules(50) {
			text += " per $U"
		}
		text += " late " + pick(w, "1s", "3s") + " idle " + pick(w, "2s", "never")
	}
	return text
}

func (w *world) someJoin(keyed bool) string {
	shape := pick(w, "%s && %s", "%s -> %s", "%s * 3", "%s -> !%s", "%s -> !%s", "%s -> !%s -> %s", "%s -> %s -> !%s", "{%s -> !%s} || %s")
	if w.mayUseRules(40) {
		shape = pick(w, "!%s -> %s", "!%s -> %s -> %s", "%s[n,eq,$N] -> %s[n,>,$N * 1.5]", "%s[n,eq,$N] -> !%s[n,<,$N - 1] -> %s")
	}
	ranged := w.chance(25)
	terms := make([]any, strings.Count(shape, "%s"))
	for i := range terms {
		terms[i] = strings.TrimSuffix(w.someTerm(keyed, ranged)[1:], "}")
	}
	text, once := fmt.Sprintf(shape, terms...), w.chance(30)
	if !once || strings.Contains(shape, "!") || w.chance(50) {
		text += fmt.Sprint(" within ", time.Duration(w.beats(1, 6)))
	}
	if once {
		text += " once"
	}
	return text
}

func (w *world) someAggregate(keyed bool) string {
	text := strings.TrimSuffix(w.someTerm(keyed, w.chance(15))[1:], "}") + "[n,eq,$N] having " + pick(w,
		"count() >= 2", "count() < 2", "count() = 0", "distinct($N) > 1", "sum($N) > 9", "$N > 4", "$N > avg($N)",
		"max($N) - min($N) > 3 or oldest($N) = 7",
	)
	if keyed {
		text += " per $U"
	}
	return text + fmt.Sprint(" within ", time.Duration(w.beats(1, 8)))
}

func (w *world) someFilter() subscription.Filter {
	f := subscription.Filter{Text: pick(w, w.somePlain, w.someComposite)(), Level: w.filterLevel()}
	if w.chance(10) {
		f.Guard = pick(w, "no fifth", costlyGuard)
	}
	if w.chance(10) {
		f.Scope = "[n,<,8]"
		if w.mayUseRules(50) {
			f.Scope, f.ScopeLevel = "[n,<,9] not {[number(n),eq,2]}", w.filterLevel()
		}
	}
	return f
}

func (w *world) someConsumer() subscription.Consumer {
	return consumerAt(pick(w, addresses...), pick(w, 0, 1, 4))
}

func consumerAt(to string, batch int) subscription.Consumer {
	if isWebhook(to) {
		return subscription.Consumer{Webhook: &subscription.Webhook{URL: to, Batch: batch}}
	}
	return subscription.Consumer{Inbox: to}
}

func (w *world) somePolicy() subscription.Policy {
	policy := subscription.Policy{MaxAttempts: pick[int32](w, 0, 0, 1, 2, 3)}
	if w.chance(8) {
		policy.Expires = w.header.Time + w.beats(1, 60)
	}
	return policy
}

func (w *world) someRange() (from, until subscription.Bound) {
	head := uint64(len(w.events))
	from = pick(w,
		subscription.Bound{}, subscription.Bound{Kind: subscription.Now}, earliest, earliest,
		subscription.Bound{Kind: subscription.AtPosition, Value: int64(w.between(0, head+5))},
		subscription.Bound{Kind: subscription.AtTime, Value: w.header.Time + w.beats(-60, 6)},
		subscription.Bound{Kind: subscription.Relative, Value: w.beats(-30, 4)},
	)
	if w.chance(30) {
		until = pick(w,
			subscription.Bound{Kind: subscription.Now},
			subscription.Bound{Kind: subscription.AtPosition, Value: int64(w.between(head/2, head+60))},
			subscription.Bound{Kind: subscription.AtTime, Value: w.header.Time + w.beats(-10, 60)},
			subscription.Bound{Kind: subscription.Relative, Value: w.beats(-10, 60)},
		)
	}
	return from, until
}

var earliest = subscription.Bound{Kind: subscription.Earliest}

func define(name, filter, to string) subscription.Definition {
	return subscription.Definition{Name: name, Spec: subscription.Spec{Filter: subscription.Filter{Text: filter}, Consumer: consumerAt(to, 0)}}
}

func (w *world) someDefinition() subscription.Definition {
	d := subscription.Definition{Name: fmt.Sprint("s", w.created+1)}
	d.From, d.Until = w.someRange()
	d.Spec = subscription.Spec{Filter: w.someFilter(), Consumer: w.someConsumer(), Policy: w.somePolicy()}
	return d
}

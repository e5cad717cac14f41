package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
)

// An audit draws security alerts on nested events. Each alert watches a few
// subjects (users, mailboxes, networks or error codes) through a list, an ||,
// a network, a caseless comparison or a regular expression.
type audit struct {
	*rand.Rand
	population int // of each kind of subject
}

type subject struct {
	kind   string
	number int
}

func (a audit) subject(kind string) subject { return subject{kind, a.IntN(a.population)} }

func (s subject) String() string {
	switch s.kind {
	case "network":
		return fmt.Sprintf("%d.%d.%d", 10+s.number>>16, s.number>>8&255, s.number&255)
	case "mailbox":
		return fmt.Sprintf("Person%d@Example.org", s.number)
	}
	return fmt.Sprintf("%s-%d", s.kind, s.number)
}

func (a audit) action() string { return []string{"login", "read", "write", "delete"}[a.IntN(4)] }

func (a audit) event() ([]byte, []subject) {
	user, mailbox, network, code := a.subject("user"), a.subject("mailbox"), a.subject("network"), a.subject("code")
	return fmt.Appendf(nil, `{"action":"%s","actor":{"id":"%s","email":"%s","roles":["staff","r%d"]},`+
		`"request":{"ip":"%s.%d","bytes":%d},"result":{"message":"failed with %s after %d ms"}}`,
		a.action(), user, strings.ToLower(mailbox.String()), a.IntN(4), network, a.IntN(256), a.IntN(10_000), code, a.IntN(2000),
	), []subject{user, mailbox, network, code}
}

// subscription also returns subjects, one of which any matching event has.
func (a audit) subscription() (string, []subject) {
	user, mailbox, network, code := a.subject("user"), a.subject("mailbox"), a.subject("network"), a.subject("code")
	switch a.IntN(5) {
	case 0:
		second, third := a.subject("user"), a.subject("user")
		return fmt.Sprintf("[actor.id,in,(%s,%s,%s)][action,neq,%s]", user, second, third, a.action()), []subject{user, second, third}
	case 1:
		return fmt.Sprintf("[request.ip,cidr,%s.0/%d][request.bytes,>,%d]", network, 24+a.IntN(3), a.IntN(10_000)), []subject{network}
	case 2:
		return fmt.Sprintf("[actor.email,eq-ignore-case,%s][action,in,(%s,%s)]", mailbox, a.action(), a.action()), []subject{mailbox}
	case 3:
		return fmt.Sprintf(`[result.message,matches,'\b%s after \d{4} ms'][actor.roles,eq,r%d]`, code, a.IntN(4)), []subject{code}
	}
	return fmt.Sprintf("{[actor.id,eq,%s][action,eq,%s]} || {[request.ip,cidr,%s.128/25]}", user, a.action(), network), []subject{user, network}
}

// operators gets its answers by plain evaluation, on the events that share a
// subject with each subscription.
func operators(r *rand.Rand, o Options) (*Workload, error) {
	a := audit{r, max(o.Subscriptions/10, 1)}
	w := &Workload{expected: make([]Totals, o.Events), Draw: func() Subscription {
		text, _ := a.subscription()
		return Subscription{Text: text}
	}}
	about := map[subject][]int{}
	for i := range o.Events {
		event, subjects := a.event()
		w.Events = append(w.Events, event)
		for _, s := range subjects {
			about[s] = append(about[s], i)
		}
	}
	for i := range o.Subscriptions {
		text, subjects := a.subscription()
		w.Subscriptions = append(w.Subscriptions, Subscription{Text: text})
		var events []int
		for _, s := range subjects {
			events = append(events, about[s]...)
		}
		if len(events) == 0 {
			continue
		}
		pattern, err := language.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text, err)
		}
		slices.Sort(events)
		for _, e := range slices.Compact(events) {
			if slices.ContainsFunc(pattern.Filters, func(f *language.Filter) bool { return f.Matches(w.Events[e]) }) {
				w.expected[e].Add(i, e)
			}
		}
	}
	return w, nil
}

package ticket_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/ticket"
)

type journal struct{ key string }

func (j *journal) Key(context.Context) (string, error) { return j.key, nil }

func (j *journal) OfferKey(_ context.Context, key string) error {
	j.key = cmp.Or(j.key, key)
	return nil
}

func TestATicketOpensOnlyUnchangedAtHomeAndInTime(t *testing.T) {
	maker, home, expires := access.NewPrincipal("page", access.Watch, nil), new(journal), time.Unix(1e9, 0)
	made, err := ticket.NewIssuer(home, "a").Issue(access.As(t.Context(), maker), expires)
	if err != nil {
		t.Fatal(err)
	}
	early := expires.Add(-time.Millisecond)
	if got, err := ticket.NewIssuer(home, "a").Check(t.Context(), made, early); err != nil || got != maker.Reference() {
		t.Errorf("at home: %v", err)
	}
	refuses := func(why string, issuer *ticket.Issuer, text string, now time.Time) {
		if _, err := issuer.Check(t.Context(), text, now); !problem.Is(err, problem.Unauthorized) {
			t.Errorf("%s: %v", why, err)
		}
	}
	refuses("late", ticket.NewIssuer(home, "a"), made, expires)
	refuses("in a copy of the journal under another name", ticket.NewIssuer(home, "b"), made, early)
	refuses("in another journal", ticket.NewIssuer(&journal{"another key"}, "a"), made, early)
	refuses("in a new journal", ticket.NewIssuer(new(journal), "a"), made, early)
	for i := range made {
		refuses("cut", ticket.NewIssuer(home, "a"), made[:i], early)
		refuses("changed", ticket.NewIssuer(home, "a"), made[:i]+string(made[i]^1)+made[i+1:], early)
	}
}

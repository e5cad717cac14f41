package broker_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// admitNorth journals a link from a site named north, as its runner would.
func admitNorth(t *testing.T, b *broker.Broker) {
	ctx, f, north := operator(t), b.Federation(), federation.Site{Name: "north", ID: 9}
	must(0, f.EnsureNamed(ctx))
	met := must(f.Propose(ctx, &federation.Meet{
		Fence: federation.Fence{Link: 7}, Peer: north, Incarnation: 9, Accepts: true,
		Behind: []federation.Member{{Site: north}},
	}))
	must(f.Propose(ctx, &federation.Admit{Fence: federation.Fence{Link: met.Link, Session: met.Session}}))
}

func keepInterest(t *testing.T, b *broker.Broker) *broker.OwnInterest {
	kept := must(b.KeepInterest(operator(t)))
	t.Cleanup(kept.Close)
	return kept
}

func currentInterest(t *testing.T, kept *broker.OwnInterest) interest.Set {
	set, _, err := kept.Current(t.Context())
	return must(set, err)
}

// wantInterest requires the filters at once, as a widening may not wait, and then that all others go.
func wantInterest(t *testing.T, kept *broker.OwnInterest, want ...string) {
	t.Helper()
	got := currentInterest(t, kept).Filters()
	for _, filter := range want {
		if !slices.Contains(got, filter) {
			t.Fatalf("the interest %q lacks %s", got, filter)
		}
	}
	testkit.Eventually(t, "the interest to be "+strings.Join(want, " ; "), func() bool { return currentInterest(t, kept).Len() == len(want) })
}

func TestTheInterestFollowsSubscriptions(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("older", "[a, eq, 1][id, eq, $X] -> ![b, eq, 2][id, eq, $X] within 1m", "")))
	admitNorth(t, b)
	kept := keepInterest(t, b)
	wantInterest(t, kept, "[a, eq, 1]", "[b, eq, 2]")

	must(b.Create(tenant(t, "ann", must(access.ParseFilter("[tenant, eq, ann]"))), define("bounded", "[c, eq, 3]", "")))
	must(b.Pause(ctx, "older"))
	wantInterest(t, kept, "[a, eq, 1]", "[b, eq, 2]", "[c, eq, 3][tenant, eq, ann]")

	must(b.Update(ctx, "older", setFilter("[d, eq, 4]")))
	must(0, b.Delete(ctx, "bounded"))
	wantInterest(t, kept, "[d, eq, 4]")

	brief := define("brief", "[e, eq, 5]", "")
	brief.Until = subscription.Bound{Kind: subscription.AtPosition, Value: 2}
	must(b.Create(ctx, brief))
	wantInterest(t, kept, "[d, eq, 4]", "[e, eq, 5]")
	must(b.Publish(ctx, batchOf(`{"e":5}`, `{"e":5}`), broker.RequestID{}))
	wantInterest(t, kept, "[d, eq, 4]")
}

// Each removal starts a survey, which takes several turns at the lock while others change what it has passed.
func TestTheInterestIsNeverTooNarrowWhileItIsRebuilt(t *testing.T) {
	const standing, writers, rounds = 2500, 4, 16
	b, ctx := open(t, broker.Options{}), operator(t)
	admitNorth(t, b)
	kept := keepInterest(t, b)
	definitions := make([]subscription.Definition, standing)
	for i := range definitions {
		definitions[i] = define(fmt.Sprint("s", i), fmt.Sprintf("[k, eq, %d]", i), "")
	}
	must(b.CreateAll(ctx, definitions))
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			var m interest.Matcher
			for round := range rounds {
				key, name := standing+w*rounds+round, fmt.Sprint("s", w*standing/writers+round)
				if filter := fmt.Sprintf("[k, eq, %d]", key); round%2 == 0 {
					must(b.Update(ctx, name, setFilter(filter)))
				} else {
					must(0, b.Delete(ctx, name))
					must(b.Create(ctx, define(name, filter, "")))
				}
				m.Use(currentInterest(t, kept))
				for _, k := range append(keysFrom(key-round, key), standing-1) {
					if !m.Match(fmt.Appendf(nil, `{"k":%d}`, k)) {
						t.Errorf("after the subscription to %d was answered, %d is not wanted", key, k)
					}
				}
			}
		})
	}
	running.Wait()
	testkit.Eventually(t, "the old filters to go", func() bool { return currentInterest(t, kept).Len() == standing })
}

func keysFrom(first, last int) (keys []int) {
	for k := first; k <= last; k++ {
		keys = append(keys, k)
	}
	return keys
}

// readToPresent returns the sites of a watch's gaps, and its last cursor, once it has caught up. It closes the watch.
func readToPresent(t *testing.T, b *broker.Broker, r broker.WatchRequest) (gaps []string, cursor string) {
	w := must(b.Watch(operator(t), r))
	defer w.Close()
	for {
		for n, at := range must(w.Next(t.Context())).All() {
			if cursor = string(at); n.Kind == notification.Gap {
				gaps = append(gaps, n.Site)
			} else if n.Kind != notification.Match {
				return gaps, cursor
			}
		}
	}
}

func TestALiveWatchIsAskedForAndAQueryIsNot(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	older := must(b.Watch(ctx, broker.WatchRequest{Filter: "[a, eq, 1]"}))
	defer older.Close()
	admitNorth(t, b)
	kept := keepInterest(t, b)
	wantInterest(t, kept, "[a, eq, 1]")

	readToPresent(t, b, broker.WatchRequest{Filter: "[q, eq, 1]", From: subscription.Bound{Kind: subscription.Earliest}, Until: subscription.Bound{Kind: subscription.Now}})
	_, cursor := readToPresent(t, b, broker.WatchRequest{Filter: "[b, eq, 2]"})
	if got := currentInterest(t, kept).Filters(); !slices.Equal(got, []string{"[a, eq, 1]", "[b, eq, 2]"}) {
		t.Errorf("the interest is %q", got)
	}
	twin := must(b.Watch(ctx, broker.WatchRequest{Filter: "[b, eq, 2]"})) // so that a slow machine cannot let it lapse
	defer twin.Close()
	if gaps, _ := readToPresent(t, b, broker.WatchRequest{Filter: "[b, eq, 2]", After: cursor}); gaps != nil {
		t.Errorf("a watch whose filter never lapsed got gaps for %q", gaps)
	}
}

func TestAQueryThatResumesGetsNoGap(t *testing.T) {
	t.Parallel()
	b, ctx := open(t, broker.Options{}), operator(t)
	admitNorth(t, b)
	must(b.Publish(ctx, batchOf(`{"a":1}`, `{"a":1}`), broker.RequestID{}))
	for _, until := range []subscription.Bound{{Kind: subscription.Relative, Value: -1}, {Kind: subscription.Now}} {
		query := must(b.Watch(ctx, broker.WatchRequest{Filter: "[a, eq, 1]", From: subscription.Bound{Kind: subscription.Earliest}, Until: until}))
		rest := broker.WatchRequest{Filter: "[a, eq, 1]"}
		for rest.After == "" {
			for _, at := range must(query.Next(t.Context())).All() {
				rest.After = cmp.Or(rest.After, string(at))
			}
		}
		query.Close()
		if gaps, _ := readToPresent(t, b, rest); gaps != nil {
			t.Errorf("a query until %+v got gaps for %q", until, gaps)
		}
	}
}

func TestAWatchThatResumesAfterItsInterestLapsedGetsAGap(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	options := broker.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	b := must(broker.Open(t.Context(), options))
	defer func() { must(0, b.Close()) }()
	admitNorth(t, b)
	request := broker.WatchRequest{Filter: "[a, eq, 1]"}
	_, request.After = readToPresent(t, b, request)
	brief := broker.WatchRequest{Filter: "[b, eq, 2]", Until: subscription.Bound{Kind: subscription.AtPosition, Value: 2}}
	_, brief.After = readToPresent(t, b, brief)
	brief.Until = subscription.Bound{}

	must(0, b.Close())
	b = must(broker.Open(t.Context(), options))
	gaps, _ := readToPresent(t, b, request)
	if gaps != nil {
		t.Errorf("a watch that came back straight after a restart got gaps for %q", gaps)
	}

	kept := must(b.KeepInterest(operator(t)))
	defer kept.Close()
	wantInterest(t, kept)
	if gaps, request.After = readToPresent(t, b, request); !slices.Equal(gaps, []string{"north"}) {
		t.Errorf("a watch whose filter had lapsed got gaps for %q", gaps)
	}
	if gaps, _ = readToPresent(t, b, request); gaps != nil {
		t.Errorf("the gap came again, for %q", gaps)
	}

	must(b.Publish(operator(t), batchOf(`{"c":3}`, `{"c":3}`, `{"c":3}`), broker.RequestID{}))
	if gaps, _ = readToPresent(t, b, brief); !slices.Equal(gaps, []string{"north"}) {
		t.Errorf("a watch whose range ended while its filter had lapsed got gaps for %q", gaps)
	}
}

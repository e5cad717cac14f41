package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

const (
	// namedPaths is how many of a file's paths the subscriptions use.
	namedPaths = 16
	// liveSubscriptions is about how many ask for values that are in the file.
	// The others stand for tenants that are silent while it was recorded.
	liveSubscriptions = 500
)

// fromFile takes its events from a file. Each subscription asks for two or
// three values of one event, so most of every event is never named.
func fromFile(r *rand.Rand, o Options) (*Workload, error) {
	content, err := os.ReadFile(o.File)
	if err != nil {
		return nil, fmt.Errorf("workload %s: %w", FromFile, err)
	}
	w, events, line := new(Workload), [][]pair(nil), 0
	for text := range bytes.Lines(content) {
		if line++; len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		compact, err := publication.AppendJSON(nil, text)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", o.File, line, err)
		}
		w.Events = append(w.Events, bytes.TrimSpace(text))
		events = append(events, appendTexts(nil, "", compact))
	}
	models, err := keepTellingPaths(events)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.File, err)
	}
	w.subscribe(o.Subscriptions, func() []Predicate {
		model := models[r.IntN(len(models))]
		var predicates []Predicate
		for _, i := range r.Perm(len(model))[:min(2+r.IntN(2), len(model))] {
			predicates = append(predicates, Predicate{model[i].attr, "eq", model[i].val})
		}
		if r.IntN(o.Subscriptions) >= liveSubscriptions {
			predicates[0].Value = fmt.Sprintf("%s-%d", predicates[0].Value, r.IntN(o.Subscriptions))
		}
		return predicates
	}, newOracle(events))
	return w, nil
}

var plainKey = regexp.MustCompile(`^[A-Za-z]\w*$`)

// appendTexts appends the short texts of an object that are not inside arrays.
func appendTexts(pairs []pair, prefix string, object []byte) []pair {
	const longest = 40
	for m := range publication.Members(object) {
		switch v := publication.ValueOf(m.Value); {
		case !plainKey.Match(m.Key):
		case v.Kind() == publication.Object:
			pairs = appendTexts(pairs, prefix+string(m.Key)+".", m.Value)
		case v.Kind() == publication.Text && len(v.Text()) <= longest && bytes.IndexByte(m.Value, '\\') < 0:
			pairs = append(pairs, pair{prefix + string(m.Key), v.Text()})
		}
	}
	return pairs
}

// keepTellingPaths cuts events down to the paths that have the most different
// values, and returns those that have any left.
func keepTellingPaths(events [][]pair) ([][]pair, error) {
	seen, variety := map[pair]bool{}, map[string]int{}
	for _, p := range slices.Concat(events...) {
		if !seen[p] {
			seen[p] = true
			variety[p.attr]++
		}
	}
	paths := slices.SortedFunc(maps.Keys(variety), func(a, b string) int {
		return cmp.Or(variety[b]-variety[a], cmp.Compare(a, b))
	})
	paths = paths[:min(len(paths), namedPaths)]
	var models [][]pair
	for i := range events {
		events[i] = slices.DeleteFunc(events[i], func(p pair) bool { return !slices.Contains(paths, p.attr) })
		if len(events[i]) > 0 {
			models = append(models, events[i])
		}
	}
	if len(models) == 0 {
		return nil, errors.New("no event has a text value to subscribe to")
	}
	return models, nil
}

package peers

import (
	"math"
	"slices"
	"strconv"

	be "github.com/echoface/be_indexer"
	_ "github.com/echoface/be_indexer/holder/ahoholder"   // registers ac_matcher
	_ "github.com/echoface/be_indexer/holder/rangeholder" // registers ext_range

	"github.com/tidings/tidings/bench/workload"
)

const (
	// Sentinels around a text turn prefixes and suffixes into substrings.
	startMark, endMark = "\x02", "\x03"
	// rangeScale makes integers of the workloads' four decimals.
	rangeScale = 1e4
	// maxRanges is where loading, which is quadratic in ranges, passes a minute.
	maxRanges = 50_000
)

type beIndexer struct {
	// Retrieval calls only the collector's Add, which is below.
	be.ResultCollector
	*checker
	builder     *be.IndexerBuilder
	index       be.BEIndex
	containers  map[*field]string
	ranges      int
	assignments be.Assignments
	ids         []uint64
}

// BEIndexer loads github.com/echoface/be_indexer.
func BEIndexer(subscriptions []workload.Subscription) (Matcher, error) {
	be.LogLevel = be.ErrorLevel // or it prints to standard output
	if subscriptions[0].Predicates == nil {
		return nil, ErrUnfit
	}
	b := &beIndexer{
		checker: newChecker(), builder: be.NewCompactIndexerBuilder(),
		containers: map[*field]string{}, assignments: be.Assignments{},
	}
	selective := selectiveEqualities(subscriptions)
	documents := make([]*be.Document, len(subscriptions))
	for i, s := range subscriptions {
		documents[i] = be.NewDocument(be.DocID(i)).AddConjunction(b.conjunction(s.Predicates, selective))
		if b.ranges > maxRanges {
			return nil, ErrUnfit
		}
	}
	if err := b.builder.AddDocument(documents...); err != nil {
		return nil, err
	}
	b.index, b.builder = b.builder.BuildIndex(), nil
	return b.match, nil
}

// conjunction returns the part of a subscription to index, and gives the checker the rest.
func (b *beIndexer) conjunction(predicates []workload.Predicate, selective func(workload.Predicate) bool) *be.Conjunction {
	conjunction, hasEquality := be.NewConjunction(), slices.ContainsFunc(predicates, selective)
	var rest []workload.Predicate
	for i := 0; i < len(predicates); i++ {
		p := predicates[i]
		switch text, isText := p.Value.(string); {
		case selective(p):
			if !isText {
				text = formatNumber(numberOf(p))
			}
			conjunction.In(b.configure(p, be.HolderNameDefault), text)
		case p.Op == "str-prefix":
			conjunction.In(b.configure(p, be.HolderNameACMatcher), startMark+text)
		case p.Op == "str-postfix":
			conjunction.In(b.configure(p, be.HolderNameACMatcher), text+endMark)
		case p.Op == "str-contains":
			conjunction.In(b.configure(p, be.HolderNameACMatcher), text)
		case !hasEquality && p.Op == ">=" && i+1 < len(predicates) && predicates[i+1].Attr == p.Attr && predicates[i+1].Op == "<":
			i++
			b.ranges++
			conjunction.Between(b.configure(p, be.HolderNameExtendRange), scaled(numberOf(p)), scaled(numberOf(predicates[i])))
		default:
			rest = append(rest, p)
		}
	}
	b.add(rest)
	return conjunction
}

func (b *beIndexer) configure(p workload.Predicate, container string) be.BEField {
	if f := b.field(p.Attr); b.containers[f] == "" {
		b.containers[f] = container
		b.builder.ConfigField(be.BEField(p.Attr), be.FieldOption{Container: container})
	}
	return be.BEField(p.Attr)
}

func scaled(number float64) int64 { return int64(math.Round(number * rangeScale)) }

// formatNumber saves the default container from formatting numbers with fmt.
func formatNumber(number float64) string {
	if n := int(number); float64(n) == number {
		return strconv.Itoa(n)
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}

func (b *beIndexer) match(ids []uint64, event []byte) ([]uint64, error) {
	if err := b.read(event); err != nil {
		return ids, err
	}
	clear(b.assignments)
	for _, f := range b.filled {
		switch name, container := be.BEField(f.path), b.containers[f]; {
		case container == be.HolderNameDefault && f.isText:
			b.assignments[name] = f.text
		case container == be.HolderNameDefault:
			b.assignments[name] = formatNumber(f.number)
		case container == be.HolderNameACMatcher:
			b.assignments[name] = startMark + f.text + endMark
		case container == be.HolderNameExtendRange:
			b.assignments[name] = scaled(f.number)
		}
	}
	b.ids = ids
	err := b.index.RetrieveWithCollector(b.assignments, b)
	return b.ids, err
}

// Add takes a subscription whose indexed predicates hold.
func (b *beIndexer) Add(id be.DocID, _ be.ConjID) {
	if b.passes(int(id)) {
		b.ids = append(b.ids, uint64(id))
	}
}

package demo

import (
	"context"
	"encoding/json"
	"fmt"
)

var cities = []string{"Toronto", "Lisbon", "Nairobi", "Osaka", "Lima", "Tallinn"}

// A report is a generated publication about traffic.
type report struct {
	city     string
	severity int
	// position is known once it is published.
	position uint64
}

func (t *tour) generate(count int) []report {
	reports := make([]report, count)
	for i := range reports {
		reports[i] = report{city: cities[t.random.IntN(len(cities))], severity: 1 + t.random.IntN(5)}
	}
	return reports
}

// publishReports fills in their positions.
func (t *tour) publishReports(ctx context.Context, reports []report) error {
	publications := make([]json.RawMessage, len(reports))
	for i, r := range reports {
		publications[i] = fmt.Appendf(nil, `{"class":"accident","city":%q,"severity":%d}`, r.city, r.severity)
	}
	published, err := t.Publish(ctx, publications...)
	for i := range reports {
		reports[i].position = published.First + uint64(i)
	}
	return err
}

// positionsOf picks out reports in plain Go, as a check on the broker.
func positionsOf(reports []report, wanted func(report) bool) (positions []uint64) {
	for _, r := range reports {
		if wanted(r) {
			positions = append(positions, r.position)
		}
	}
	return positions
}

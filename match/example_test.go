package match_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/tidings/tidings/match"
)

func Example() {
	var index match.Index
	for id, text := range map[uint64]string{
		1: "[class, eq, accident][city, eq, Toronto][severity, >, 2]",
		2: "[city, in, (Ottawa, Montreal)]",
		3: "{[vehicles.kind, eq, bus]} || {[severity, >=, 5]}",
	} {
		filter, err := match.Parse(text)
		if err != nil {
			log.Fatal(err)
		}
		index.Add(id, filter)
	}

	ids, err := index.Match(nil, []byte(`{
		"class": "accident", "city": "Toronto", "severity": 3,
		"vehicles": [{"kind": "car"}, {"kind": "bus"}]
	}`))
	if err != nil {
		log.Fatal(err)
	}
	slices.Sort(ids)
	fmt.Println(ids)
	// Output: [1 3]
}

func ExampleFilter_Explain() {
	filter, err := match.Parse("[city, eq, Toronto][severity, >, 2]")
	if err != nil {
		log.Fatal(err)
	}
	explanation, err := filter.Explain([]byte(`{"city": "Toronto", "severity": "5"}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range explanation.Predicates {
		if !p.Holds {
			fmt.Println(p.Text, "fails:", p.Reason)
		}
	}
	// Output: [severity, >, 2] fails: `severity` is the text "5", not a number
}

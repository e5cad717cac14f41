package subscription

// Held is what a subscription's pattern holds, by the values of its variables.
type Held struct {
	// Position is the last publication that it has seen, and Lag how many more there are.
	Position, Lag uint64
	// Terms holds the pattern's filters in text order, each after "!" if it is an absence.
	Terms []string
	// Holding counts the publications, and Total their keys.
	Holding, Total int
	// Partial: only some publications were looked at, so the keys may be more, and further on.
	Partial bool
	// Keys holds the first of them, the longest held first.
	Keys []HeldKey
}

// A HeldKey is the publications that agree on some variables.
type HeldKey struct {
	// Variables is a JSON object, and so is Values, which only an aggregate has.
	Variables, Values []byte
	// Have of the Need publications of a match are there. They fill the terms in
	// Filled, and one for those in Next would add to them. An aggregate has none of these.
	Have, Need   int
	Filled, Next []int
	// Deadline is when the first of those leaves its window, on the pattern's clock; 0 for never.
	Deadline int64
	// Count is the number of publications, of which Waiting are ahead of the clock of "by".
	Count, Waiting int
	// Positions holds the first of them.
	Positions []uint64
}

package client

import (
	"context"
	"encoding/json"
	"time"
)

// Held is what a subscription's pattern holds while it waits for a match.
type Held struct {
	// Position is the last publication that it has seen, and Lag how many more there are.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
	// Terms holds the pattern's filters in text order, each after "!" if it is an absence.
	Terms []string `json:"terms"`
	// Holding counts the publications, and Total their keys.
	Holding int `json:"holding"`
	Total   int `json:"total"`
	// Partial is set if it holds more publications than were looked at. There may
	// then be more keys than Total, and each may be further on than it shows.
	Partial bool `json:"partial"`
	// Keys holds the first of them, the longest held first.
	Keys []HeldKey `json:"keys"`
}

// A HeldKey is the publications that agree on some variables.
type HeldKey struct {
	// Variables is a JSON object, and so is Values, which only an aggregate has.
	Variables json.RawMessage `json:"variables"`
	Values    json.RawMessage `json:"values,omitempty"`
	// Have of the Need publications of a match are there. Both are 0 for an aggregate.
	Have int `json:"have"`
	Need int `json:"need"`
	// Filled holds the terms that lack nothing, and Next those that could be
	// filled next, as indexes into Held.Terms. An opening "!" term is filled
	// while a publication passes it, and so rules matches out.
	Filled []int `json:"filled,omitempty"`
	Next   []int `json:"next,omitempty"`
	// Deadline is when the first of those publications leaves its window, on the
	// pattern's clock. It is zero with no "within".
	Deadline time.Time `json:"deadline,omitzero"`
	// Count is the number of publications, of which Waiting are still ahead of the clock of "by".
	Count   int `json:"count"`
	Waiting int `json:"waiting,omitempty"`
	// Positions holds those of the first 100.
	Positions []uint64 `json:"positions"`
}

// Held lists up to limit of the keys for which a subscription holds publications,
// or 100 if limit is 0. A plain filter has none.
func (c *Client) Held(ctx context.Context, name string, limit int) (Held, error) {
	var held Held
	err := c.get(ctx, subscriptionPath(name)+"/held"+pageQuery("", limit), &held)
	return held, err
}

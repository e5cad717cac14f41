package client

import (
	"context"
	"encoding/json"
)

// An ExplainRequest asks why a publication does or does not match.
type ExplainRequest struct {
	Filter string `json:"filter"`
	// Publication is a JSON object, or a JSON string that holds bracket or JSON text.
	Publication json.RawMessage `json:"publication"`
	// Others are more publications, of up to 256 KiB in all, in which to look for what was meant.
	Others []json.RawMessage `json:"others,omitempty"`
}

// An Explanation gives the verdict on each predicate of a filter.
type Explanation struct {
	Match      bool      `json:"match"`
	Predicates []Verdict `json:"predicates"`
	Warnings   []Warning `json:"warnings,omitempty"`
	// Terms divides up the Predicates, unless the filter is a single plain one.
	// Those that are left over are "having" and "by".
	Terms []Term `json:"terms,omitempty"`
	// LeftOut is set if "by" finds no instant. The last of the Predicates then says why.
	LeftOut bool `json:"left_out,omitempty"`
}

// A Term is one of the filters in a pattern.
type Term struct {
	// Role is "present", "absent" under a "!", or "window" before "having".
	Role string `json:"role"`
	// Passes is set if all its predicates hold. They are Count of the explanation's, from the index First.
	Passes bool `json:"passes"`
	First  int  `json:"first"`
	Count  int  `json:"count"`
}

// A Verdict says whether one predicate holds, and why.
type Verdict struct {
	Text   string `json:"text"`
	Holds  bool   `json:"holds"`
	Reason string `json:"reason"`
	// Suggestion is the name or the value that was probably meant.
	Suggestion string `json:"suggestion,omitempty"`
}

// Explain tries a filter on a publication, given as JSON or bracket text.
// Nothing is published.
func (c *Client) Explain(ctx context.Context, filter, publication string) (e Explanation, err error) {
	text, err := json.Marshal(publication)
	if err != nil {
		return e, err
	}
	err = c.post(ctx, "/v1/explain", always, ExplainRequest{Filter: filter, Publication: text}, &e)
	return e, err
}

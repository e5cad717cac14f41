package subscription

import "strings"

// A Query selects subscriptions. Each field that is set must hold.
type Query struct {
	// Prefix begins the name. Search is anywhere in the name, the filter, the
	// description, the labels or the consumer's address, in any case.
	Prefix, Search string
	State          State
	// Failing: it has failed since its last success.
	Failing bool
	Owner   string
	// Set is one of the owner's own, also where that is "".
	Set string
	// Labels holds one label each.
	Labels []Labels
	// Reverse lists them from the last name to the first.
	Reverse bool
}

// Includes reports whether l has the one label that is in one.
func (l Labels) Includes(one Labels) bool {
	// Within a value quotes are escaped, and no name starts with a comma, so only
	// a whole member can follow a brace or a comma.
	member := string(one[1 : len(one)-1])
	for rest := string(l); ; {
		at := strings.Index(rest, member)
		if at < 0 {
			return false
		}
		if at > 0 && (rest[at-1] == '{' || rest[at-1] == ',') {
			return true
		}
		rest = rest[at+1:]
	}
}

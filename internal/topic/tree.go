package topic

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// A Tree maps names, or else filters, to values. Its zero value is empty. It may
// be read by several goroutines at once, but not changed during a walk.
//
// It branches at bytes and not at levels, so a key costs two nodes and twice its
// length at most, however many levels it has. Walks go in the order of the keys.
type Tree[V any] struct {
	root node[V]
	size int
}

// Every node but the root has a value or at least two children.
type node[V any] struct {
	key      string // all the bytes from the root
	children []*node[V]
	value    V
	hasValue bool
}

// find returns the place of the child whose key goes on with c.
func (n *node[V]) find(c byte) (place int, found bool) {
	return slices.BinarySearchFunc(n.children, c, func(child *node[V], c byte) int {
		return cmp.Compare(child.key[len(n.key)], c)
	})
}

// toward returns the child whose key is a prefix of key, or nil. n's own must be a shorter one.
func (n *node[V]) toward(key string) *node[V] {
	from := len(n.key)
	if i, found := n.find(key[from]); found && strings.HasPrefix(key[from:], n.children[i].key[from:]) {
		return n.children[i]
	}
	return nil
}

// Len returns the number of keys.
func (t *Tree[V]) Len() int { return t.size }

// Get returns the value of a key.
func (t *Tree[V]) Get(key string) (value V, found bool) {
	n := &t.root
	for len(n.key) < len(key) {
		if n = n.toward(key); n == nil {
			return value, false
		}
	}
	return n.value, n.hasValue
}

// Set adds a key or replaces its value. The tree keeps a copy of the key.
func (t *Tree[V]) Set(key string, value V) {
	n := &t.root
	for len(n.key) < len(key) {
		i, found := n.find(key[len(n.key)])
		if !found {
			n.children = slices.Insert(n.children, i, &node[V]{key: strings.Clone(key)})
		}
		child, shared := n.children[i], len(n.key)
		for shared < min(len(key), len(child.key)) && key[shared] == child.key[shared] {
			shared++
		}
		if shared < len(child.key) {
			n.children[i] = &node[V]{key: strings.Clone(key[:shared]), children: []*node[V]{child}}
		}
		n = n.children[i]
	}
	if !n.hasValue {
		t.size++
	}
	n.value, n.hasValue = value, true
}

// Delete removes a key, and reports whether it was there.
func (t *Tree[V]) Delete(key string) bool {
	found := t.root.remove(key)
	if found {
		t.size--
	}
	return found
}

func (n *node[V]) remove(key string) (found bool) {
	if len(n.key) == len(key) {
		var none V
		found, n.value, n.hasValue = n.hasValue, none, false
		return found
	}
	child := n.toward(key)
	if child == nil || !child.remove(key) {
		return false
	}
	switch i, _ := n.find(key[len(n.key)]); {
	case child.hasValue:
	case len(child.children) == 0:
		n.children = slices.Clone(slices.Delete(n.children, i, i+1))
	case len(child.children) == 1:
		n.children[i] = child.children[0]
	}
	return true
}

// All yields every key.
func (t *Tree[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.root.all(yield) }
}

func (n *node[V]) all(yield func(string, V) bool) bool {
	if n.hasValue && !yield(n.key, n.value) {
		return false
	}
	for _, child := range n.children {
		if !child.all(yield) {
			return false
		}
	}
	return true
}

// Filters yields the keys that match a name, from a tree of valid filters.
func (t *Tree[V]) Filters(name string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.root.filters(name, 0, 0, yield) }
}

// filters goes on from where the first bytes of n's key have matched name[:at].
func (n *node[V]) filters(name string, matched, at int, yield func(string, V) bool) bool {
	for i := matched; i < len(n.key); i++ {
		switch c := n.key[i]; {
		case i == 0 && startsWithWildcard(n.key) && strings.HasPrefix(name, "$"):
			return true
		case c == '#':
			return yield(n.key, n.value)
		case at > len(name):
			return true
		case c == '+':
			at = levelEnd(name, at)
		case c != byteOrSlash(name, at):
			return true
		default:
			at++
		}
	}
	if n.hasValue && at == len(name) && !yield(n.key, n.value) {
		return false
	}
	next := [...]byte{'#', '+', byteOrSlash(name, at)}
	slices.Sort(next[:])
	for _, c := range slices.Compact(next[:]) {
		if i, found := n.find(c); found && !n.children[i].filters(name, len(n.key), at, yield) {
			return false
		}
	}
	return true
}

// byteOrSlash reads a name as if "/" followed it, since a/# matches a.
func byteOrSlash(name string, at int) byte {
	if at < len(name) {
		return name[at]
	}
	return '/'
}

// Names yields the keys that a valid filter matches, from a tree of valid names.
// It leaves out those that sort at or before after, so a long walk can be done in parts.
func (t *Tree[V]) Names(filter, after string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.root.names(filter, after, 0, 0, yield) }
}

// names goes on from where filter[:at] has matched the first bytes of n's key.
func (n *node[V]) names(filter, after string, matched, at int, yield func(string, V) bool) bool {
	if n.key < after && !strings.HasPrefix(after, n.key) || startsWithWildcard(filter) && strings.HasPrefix(n.key, "$") {
		return true
	}
	for i := matched; i < len(n.key) && filter[at:] != "#"; i++ {
		if strings.HasPrefix(filter[at:], "+") {
			if n.key[i] != '/' {
				continue
			}
			at++
		}
		if at == len(filter) || filter[at] != n.key[i] {
			return true
		}
		at++
	}
	rest := filter[at:]
	if end := strings.TrimPrefix(rest, "+"); n.hasValue && n.key > after && (end == "" || end == "#" || end == "/#") && !yield(n.key, n.value) {
		return false
	}
	for _, child := range n.childrenFor(rest) {
		if !child.names(filter, after, len(n.key), at, yield) {
			return false
		}
	}
	return true
}

// childrenFor returns the children that could match the rest of a filter.
func (n *node[V]) childrenFor(rest string) []*node[V] {
	if startsWithWildcard(rest) {
		return n.children
	}
	if rest != "" {
		if i, found := n.find(rest[0]); found {
			return n.children[i : i+1]
		}
	}
	return nil
}

package topic

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// A Dialect is the URI of a grammar for topic expressions.
type Dialect string

// The dialects.
const (
	Simple      Dialect = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"
	Concrete    Dialect = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"
	Full        Dialect = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Full"
	ConcreteSet Dialect = "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"
)

// Dialects lists those that Parse reads.
func Dialects() []Dialect { return []Dialect{Simple, Concrete, Full, ConcreteSet} }

// MaxAlternatives bounds the paths of a union.
const MaxAlternatives = 1000

// An Expression is a union of paths.
type Expression []path

type path struct {
	// space is the namespace of the root.
	space string
	steps []step
}

// A step's local name may be "*" or ".". Its namespace is "" without a prefix.
type step struct {
	xmltree.Name
	// descends is set after "//".
	descends bool
}

func (s step) named() bool { return s.Local != "*" && s.Local != "." }

// A Resolver returns the namespace of a prefix.
type Resolver func(prefix string) (uri string, bound bool)

// Parse reads an expression in one of the Dialects. White space may stand
// around it and around "|".
func Parse(text string, dialect Dialect, resolve Resolver) (Expression, error) {
	if strings.Count(text, "|") >= MaxAlternatives {
		return nil, fmt.Errorf("a union has at most %d topics", MaxAlternatives)
	}
	var e Expression
	for alternative := range strings.SplitSeq(text, "|") {
		p, err := parsePath(xmltree.Trim(alternative), resolve)
		if err != nil {
			return nil, err
		}
		e = append(e, p)
	}
	return e, e.check(dialect)
}

func parsePath(text string, resolve Resolver) (p path, err error) {
	if p.space, text, err = cutPrefix(text, resolve); err != nil {
		return p, err
	}
	for len(p.steps) == 0 || text != "" {
		var s step
		first := len(p.steps) == 0
		if text, s.descends = strings.CutPrefix(text, "//"); !first && !s.descends {
			if text[0] != '/' {
				return p, fmt.Errorf("expected / or | before %.40q", text)
			}
			text = text[1:]
		}
		if !first {
			if s.Space, text, err = cutPrefix(text, resolve); err != nil {
				return p, err
			}
		}
		length := xmltree.NameLength(text)
		if s.Space == "" && (strings.HasPrefix(text, "*") || !first && strings.HasPrefix(text, ".")) {
			length = 1
		}
		switch {
		case text == "":
			return p, errors.New("a topic's name is missing")
		case length == 0:
			return p, fmt.Errorf("expected a topic's name, which is an XML name, at %.40q", text)
		case len(p.steps) == MaxDepth:
			return p, fmt.Errorf("a topic has at most %d steps", MaxDepth)
		}
		s.Local, text = text[:length], text[length:]
		p.steps = append(p.steps, s)
	}
	return p, nil
}

// cutPrefix never applies the default namespace, which clients set without
// meaning it for topics.
func cutPrefix(text string, resolve Resolver) (space, rest string, err error) {
	prefix := text[:xmltree.NameLength(text)]
	rest, prefixed := strings.CutPrefix(text[len(prefix):], ":")
	if !prefixed || prefix == "" {
		return "", text, nil
	}
	space, bound := resolve(prefix)
	if !bound {
		return "", "", xmltree.Unbound(prefix)
	}
	if !usableSpace(space) {
		return "", "", fmt.Errorf("%.100q cannot be the namespace of a topic", space)
	}
	return space, rest, nil
}

func (e Expression) check(dialect Dialect) error {
	one := len(e) == 1 && e[0].concrete()
	switch {
	case dialect == Simple && (!one || len(e[0].steps) > 1):
		return errors.New("the Simple dialect names one root topic; Concrete has / too, and Full has *, // and |")
	case dialect == Concrete && !one:
		return errors.New("the Concrete dialect names one topic; Full has *, // and | too")
	case dialect == ConcreteSet:
		for _, p := range e {
			if !p.top().concrete() {
				return errors.New("the ConcreteSet dialect has | and a closing //. but no other wildcard; Full has them all")
			}
		}
	}
	return nil
}

func (p path) concrete() bool {
	for _, s := range p.steps {
		if s.descends || !s.named() {
			return false
		}
	}
	return true
}

// top returns a path without its closing "//.".
func (p path) top() path {
	if last := len(p.steps) - 1; p.steps[last].descends && p.steps[last].Local == "." {
		p.steps = p.steps[:last]
	}
	return p
}

// Single returns the topic that e names, or nil if it can select several.
func (e Expression) Single() Topic {
	if len(e) != 1 || !e[0].concrete() {
		return nil
	}
	t, space := make(Topic, len(e[0].steps)), e[0].space
	for i, s := range e[0].steps {
		if s.Space != "" {
			space = s.Space
		}
		t[i] = xmltree.Name{Space: space, Local: s.Local}
	}
	return t
}

// Published is Single, but ignores the closing "//." that cameras add to the
// topic of a message.
func (e Expression) Published() Topic {
	if len(e) != 1 {
		return nil
	}
	return Expression{e[0].top()}.Single()
}

// Matches reports whether e selects a topic.
func (e Expression) Matches(t Topic) bool {
	for _, p := range e {
		if len(t) > 0 && t[0].Space == p.space && p.matches(t) {
			return true
		}
	}
	return false
}

func (p path) matches(t Topic) bool {
	// Bit i is set if the steps so far can lead to the first i steps of t.
	reached := uint64(1)
	for _, s := range p.steps {
		if s.descends {
			reached = -(reached & -reached) // the lowest bit, and all above it
		}
		if s.Local == "." {
			continue
		}
		var next uint64
		for i := range t {
			if reached>>i&1 != 0 && s.matches(t, i) {
				next |= 2 << i
			}
		}
		if reached = next; reached == 0 {
			return false
		}
	}
	return reached>>len(t)&1 != 0
}

func (s step) matches(t Topic, i int) bool {
	switch {
	case s.Local == "*":
		return true
	case s.Space != "":
		return t[i] == s.Name
	default:
		return t[i].Local == s.Local && (i == 0 || t[i].Space == t.spaceAbove(i))
	}
}

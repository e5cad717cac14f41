package language

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/prose"
)

const maxWarnings = 8

// warn notes something that is legal, and probably not what was meant.
func (p *parser) warn(offset int, format string, args ...any) {
	if p.hasRules() && len(p.pattern.Warnings) < maxWarnings {
		p.pattern.Warnings = append(p.pattern.Warnings, newError(p.source, offset, fmt.Sprintf(format, args...)))
	}
}

// warnOfFunctionName is for a name such as sum(bytes) or upper(x), which reads a key spelt so.
func (p *parser) warnOfFunctionName(name string, at int) {
	function, argument, found := strings.Cut(name, "(")
	if !found || !strings.HasSuffix(argument, ")") {
		return
	}
	if advice := functionAdvice(function, strings.TrimSuffix(argument, ")")); advice != "" {
		p.warn(at, "this reads the attribute named %s; %s", cite(name), advice)
	}
}

// warnOfModifier is for a name in Sigma's style, such as Image|endswith.
func (p *parser) warnOfModifier(n name) {
	if key, modifier, found := strings.Cut(n.bare, "|"); found && foreignOperators[modifier] != "" {
		p.warn(n.at, "this reads the attribute named %s; the operator stands second, as in [%s, %s, 'text']", cite(n.bare), nameInHint(key), foreignOperators[modifier])
	}
}

// warnOfTimeName is for the name after "by", just read, if it has taken in more than was meant.
func (p *parser) warnOfTimeName(at int) {
	written := p.source[at:p.at]
	switch words := strings.Fields(written); {
	case len(words) == 0 || strings.ContainsAny(words[0], `'"`):
	case len(words) == 1 && words[0][0] == '$':
		p.warn(at, `"by" names the attribute that holds the time; for a window for each value, write having count() > 100 per %s`, prose.Shorten(written, 60))
	case len(words) == 1:
		p.warnOfFunctionName(written, at)
	case words[1][0] == '#':
		p.warn(at, `the name after "by" goes on for several words, %s, since "#" starts no comment there; write by %s`, cite(written), quoteBriefly(words[0]))
	default:
		p.warn(at, `the name after "by" goes on for several words; write by %s, or by %s if all of it is the name`,
			nameInHint(words[0]), quoteBriefly(written))
	}
}

// An andJoin is a run of "&&", and the offset of its first.
type andJoin struct {
	node *Node
	at   int
}

// warnOfLooseJoins is for "&&" written to mean "and" within one publication.
func (p *parser) warnOfLooseJoins() {
	for _, join := range p.joins {
		terms := join.node.Children
		if !p.hasRules() || p.pattern.Within > 0 || slices.ContainsFunc(terms, func(n *Node) bool { return !n.choosesFilter() }) || p.tiedByVariables(terms) {
			continue
		}
		p.warn(join.at, `"&&" joins different publications, and with no shared variable and no "within" it matches every pairing; `+
			"for one publication that passes them all, write %s", p.asOneFilter(terms))
	}
}

// asOneFilter writes filters, and choices of them, side by side.
func (p *parser) asOneFilter(terms []*Node) string {
	const inGeneral, longest = "their predicates side by side", 2000
	var one Filter
	for _, term := range terms {
		if term.Kind != NodeFilter {
			return inGeneral // no group can hold its variables or ranges
		}
		f := p.pattern.Filters[term.Term]
		one = Filter{append(one.Predicates, f.Predicates...), cmp.Or(one.Start, f.Start), cmp.Or(one.End, f.End)}
	}
	if text := one.String(); len(text) <= longest {
		return text
	}
	return inGeneral
}

// tiedByVariables reports whether shared variables lead from the first term to every other.
func (p *parser) tiedByVariables(terms []*Node) bool {
	loose := make([]bitSet, len(terms))
	for i, term := range terms {
		term.eachFilter(func(leaf *Node) {
			for _, predicate := range p.pattern.Filters[leaf.Term].Predicates {
				predicate.EachVariable(func(v *Variable) { loose[i].add(v.Index) })
			}
		})
	}
	tied := loose[0]
	for loose = loose[1:]; len(loose) > 0; {
		i := slices.IndexFunc(loose, tied.meets)
		if i < 0 {
			return false
		}
		tied.addAll(loose[i])
		loose = slices.Delete(loose, i, i+1)
	}
	return true
}

package diagnose

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A search looks for the near misses of a pattern that has no match. Each of its
// methods loosens the pattern in one way, and describes a match of the result.
type search struct {
	*replayer
	// pattern is the whole, or one side of its outermost ||.
	pattern, whole *language.Pattern
}

// mostTried bounds the parts of one kind, such as counts, that are each loosened in turn.
const mostTried = 8

func (s search) misses() []string {
	if s.pattern.Having != nil {
		return s.aggregate()
	}
	// A wider window costs the most, and so comes last.
	lines := slices.Concat(s.counts(), s.absences(), s.comparisons(), s.openWindow(), s.widerWindow())
	if len(lines) > 0 {
		return lines
	}
	if lines = s.order(); len(lines) > 0 {
		return lines
	}
	return append(s.progress(), s.joins()...)
}

// place says where a match is, and whose.
func place(match *engine.Output) string {
	var pairs []string
	if match.Variables != nil {
		for member := range publication.Members(match.Variables) {
			pairs = append(pairs, binding(string(member.Key), publication.ValueOf(member.Value)))
		}
	}
	return positions(match.Events) + forKey(pairs)
}

// greatest finds the highest n below a limit at which a pattern has a match,
// given that it then has one at every lower n. It returns nil if there is none.
func (s search) greatest(limit int, change func(draft *language.Pattern, n int)) (n int, match *engine.Output) {
	for limit > n+1 {
		middle := (n + limit) / 2
		if found := s.first(variant(s.pattern, func(d *language.Pattern) { change(d, middle) })); found != nil {
			n, match = middle, found
		} else {
			limit = middle
		}
	}
	return n, match
}

// counts lowers each count.
func (s search) counts() (lines []string) {
	repeats := nodesOf(s.pattern.Root, language.NodeRepeat)
	for i, repeat := range repeats[:min(len(repeats), mostTried)] {
		n, match := s.greatest(repeat.Count, func(d *language.Pattern, n int) { setCount(nodesOf(d.Root, language.NodeRepeat)[i], n) })
		if match != nil {
			lines = append(lines, fmt.Sprintf("%s got to %d of %d, at %s", part(s.pattern, repeat), n, repeat.Count, place(match)))
		}
	}
	return lines
}

// progress finds how much of a sequence was there, or which part of an && was not.
func (s search) progress() []string {
	root := s.pattern.Root
	if root.Kind == language.NodeAnd {
		for i := range min(len(root.Children), mostTried) {
			lacking := len(root.Children) - 1 - i // the last is the least likely to bind what the others need
			rest := variant(s.pattern, func(d *language.Pattern) { d.Root.Children = slices.Delete(d.Root.Children, lacking, lacking+1) })
			if match := s.first(rest); match != nil {
				return []string{fmt.Sprintf("it got to %d of %d parts, at %s, and lacked %s",
					len(root.Children)-1, len(root.Children), place(match), part(s.pattern, root.Children[lacking]))}
			}
		}
	}
	if root.Kind != language.NodeSequence {
		return nil
	}
	steps := stepsOf(root)
	n, match := s.greatest(len(steps), func(d *language.Pattern, n int) {
		last := steps[n-1]
		if d.Root.Children = d.Root.Children[:last+1]; d.Root.Children[last].Kind == language.NodeRepeat {
			setCount(d.Root.Children[last], n-slices.Index(steps, last))
		}
	})
	if match == nil {
		return nil
	}
	return []string{fmt.Sprintf("it got to %d of %d steps, at %s, and next needed %s",
		n, len(steps), place(match), part(s.pattern, root.Children[steps[n]]))}
}

// stepsOf returns, for each step that a sequence takes, the index of its child.
func stepsOf(sequence *language.Node) (steps []int) {
	for i, child := range sequence.Children {
		if !isAbsence(child) {
			steps = append(steps, slices.Repeat([]int{i}, max(1, child.Count))...)
		}
	}
	return steps
}

// order swaps two neighbours in a sequence, and then turns all of it round.
func (s search) order() []string {
	root := s.pattern.Root
	if root.Kind != language.NodeSequence {
		return nil
	}
	steps := slices.Compact(stepsOf(root))
	for i := 1; i < min(len(steps), mostTried); i++ {
		a, b := steps[i-1], steps[i]
		swapped := variant(s.pattern, func(d *language.Pattern) {
			d.Root.Children[a], d.Root.Children[b] = d.Root.Children[b], d.Root.Children[a]
		})
		if match := s.first(swapped); match != nil {
			return []string{fmt.Sprintf("the order is wrong at %s: %s comes before %s", place(match), part(s.pattern, root.Children[b]), part(s.pattern, root.Children[a]))}
		}
	}
	if len(steps) > 2 && s.pattern.By == nil {
		if match := s.first(variant(s.pattern, func(d *language.Pattern) { slices.Reverse(d.Root.Children) })); match != nil {
			return []string{"the order is reversed at " + place(match) + `; if the newest comes first, add "by" and the name of its time`}
		}
	}
	return nil
}

// absences finds what each ! term cancelled, by asking for it to be present.
func (s search) absences() (lines []string) {
	without := variant(s.pattern, func(d *language.Pattern) { dropAbsences(d.Root) })
	absences := nodesOf(s.pattern.Root, language.NodeNot)
	for i, absence := range absences[:min(len(absences), mostTried)] {
		match := s.first(variant(s.pattern, func(d *language.Pattern) {
			present := nodesOf(d.Root, language.NodeNot)[i]
			*present = *present.Children[0]
			dropAbsences(d.Root)
		}))
		if match == nil {
			continue
		}
		if at := s.canceller(absence, without, match.Events); at >= 0 {
			by := match.Events[at].Position
			match.Events = slices.Delete(slices.Clone(match.Events), at, at+1)
			lines = append(lines, fmt.Sprintf("%s at position %d ruled out %s", part(s.pattern, absence), by, place(match)))
		}
	}
	return lines
}

// canceller returns the index of the publication that stands for a ! term, or -1.
// In the middle of a match, it is the one that the other terms can do without.
func (s search) canceller(absence *language.Node, without *language.Pattern, events []publication.Event) int {
	if at := slices.Index(s.pattern.Root.Children, absence); at >= 0 {
		switch steps := stepsOf(s.pattern.Root); {
		case at < steps[0]:
			return 0
		case at > steps[len(steps)-1]:
			return len(events) - 1
		}
	}
	terms := nodesOf(absence, language.NodeFilter)
	for i := 1; i < len(events)-1; i++ {
		if !slices.ContainsFunc(terms, func(n *language.Node) bool { return s.pattern.Filters[n.Term].Matches(events[i].Data) }) {
			continue
		}
		// In the order taken, none of them is late.
		rest := replayer{events: slices.Delete(slices.Clone(events), i, i+1), run: s.run, work: s.work}
		match := rest.first(without)
		if s.work = rest.work; match != nil {
			return i
		}
	}
	return -1
}

package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tidings/tidings/client"
)

// A difference is what "sub apply" prints of one subscription.
type difference struct {
	Name    string         `json:"name"`
	Outcome client.Outcome `json:"outcome"`
	Version uint32         `json:"version,omitempty"`
	Changes []fieldChange  `json:"changes,omitempty"`
	DryRun  bool           `json:"dry_run,omitempty"`
}

type fieldChange struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// report prints the steps that were taken, or in a dry run all that would be.
func (p *applying) report(steps []step) (err error) {
	counts := map[client.Outcome]int64{}
	var outside []string
	for i := range steps {
		s := &steps[i]
		if s.outside {
			outside = append(outside, s.before.Name)
		}
		if s.Outcome == client.Unchanged {
			counts[s.Outcome]++
		} else if s.done || p.dryRun {
			counts[s.Outcome]++
			err = cmp.Or(err, p.print(p.differenceOf(s)))
		}
	}
	if len(outside) > 0 {
		p.warn("--prune will never delete what this set did not make: %s, such as %s; --adopt takes it into the set",
			counted(len(outside), "subscription"), outside[0])
	}
	var parts []string
	for _, outcome := range []client.Outcome{client.Created, client.Changed, deleted, client.Unchanged} {
		parts = append(parts, humanize.Comma(counts[outcome])+" "+string(outcome))
	}
	if p.dryRun {
		p.note("A dry run, so nothing was done: %s.", strings.Join(parts, ", "))
	} else {
		p.note("%s.", strings.Join(parts, ", "))
	}
	return err
}

func (p *applying) differenceOf(s *step) *difference {
	d := &difference{Name: s.before.Name, Outcome: s.Outcome, DryRun: p.dryRun}
	if !p.dryRun {
		d.Version = s.version
	}
	for _, field := range s.Changes {
		was, next := &s.before, s.rule.Definition
		next.Set = p.set
		before := client.Definition{Description: was.Description, Labels: was.Labels, Set: was.Set, Filter: was.Filter, Policy: was.Policy, Owner: was.Owner, Bound: was.Bound}
		d.Changes = append(d.Changes, fieldChange{field, shownValue(&before, field), shownValue(&next, field)})
	}
	return d
}

// shownValue gives nothing of a consumer, any part of which may be a secret from
// the environment: a chat's URL is all that it takes to post there.
func shownValue(d *client.Definition, field string) string {
	switch policy := d.Policy; field {
	case "description":
		return d.Description
	case "labels":
		return d.Labels.String()
	case "owner":
		return d.Owner
	case "bound":
		return d.Bound
	case "set":
		return d.Set
	case "filter":
		return d.Filter
	case "policy.continuity":
		levels := policy.Continuity
		return fmt.Sprintf("filter %s, consumer %s, policy %s",
			cmp.Or(levels.Filter, client.ExactlyOnce), cmp.Or(levels.Consumer, client.AtLeastOnce), cmp.Or(levels.Policy, client.ExactlyOnce))
	case "policy.max_attempts":
		return unlessZero(policy.MaxAttempts)
	case "policy.expires":
		return policy.Expires
	case "policy.max_holding":
		return sizeUnlessZero(policy.MaxHolding)
	case "policy.order_by":
		return policy.OrderBy
	case "policy.ordered":
		return strconv.FormatBool(policy.Ordered != client.No)
	case "policy.pause_after":
		return policy.PauseAfter
	default:
		return ""
	}
}

func (p *applying) print(d *difference) error {
	if !p.stdout.terminal {
		return p.printJSON(d)
	}
	paint := p.stdout.paint
	var text strings.Builder
	switch name := harmless(d.Name); d.Outcome {
	case client.Created:
		fmt.Fprintln(&text, paint(green, "create"), name)
	case deleted:
		fmt.Fprintln(&text, paint(red, "delete"), name)
	default:
		fmt.Fprintln(&text, paint(yellow, "change"), name)
	}
	for _, change := range d.Changes {
		fmt.Fprintln(&text, " ", harmless(change.Field))
		for line := range strings.Lines(change.From) {
			fmt.Fprintln(&text, paint(red, "    - "+harmless(strings.TrimRight(oneLine(line), " "))))
		}
		for line := range strings.Lines(change.To) {
			fmt.Fprintln(&text, paint(green, "    + "+harmless(strings.TrimRight(oneLine(line), " "))))
		}
	}
	_, err := fmt.Fprint(p.stdout, text.String())
	return err
}

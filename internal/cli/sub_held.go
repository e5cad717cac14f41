package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

func (s *subCommands) held() *cobra.Command {
	limit, asJSON := 0, false
	command := s.named("held", "List the keys that a pattern holds, with their progress and deadlines", func(ctx context.Context, broker *client.Client, name string) error {
		held, err := broker.Held(ctx, name, limit)
		switch {
		case err != nil:
			return err
		case asJSON || !s.stdout.terminal:
			return s.printJSON(held)
		case len(held.Keys) > 0:
			err = s.table(heldRows(&held))
		case held.Holding == 0:
			s.note("%s holds nothing.", name)
		}
		if len(held.Keys) < held.Total {
			s.note("Shown: %d of %s. --limit asks for more.", len(held.Keys), counted(held.Total, "key"))
		}
		if held.Partial {
			s.note("Only the oldest of its %s were looked at, so there may be more keys, and these may be further on.", counted(held.Holding, "publication"))
		}
		if held.Lag > 0 {
			s.note("It has yet to read %s.", counted(held.Lag, "publication"))
		}
		return err
	})
	command.Flags().VarP(parsed(&limit, parseCount), "limit", "n", "list up to `N` keys (default 100)")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, even on a terminal")
	return command
}

func heldRows(held *client.Held) [][]string {
	rows := [][]string{{"KEY", "PROGRESS", "DEADLINE", "POSITIONS"}}
	for i := range held.Keys {
		key, deadline := &held.Keys[i], never
		if !key.Deadline.IsZero() {
			deadline = clock(key.Deadline)
		}
		rows = append(rows, []string{cmp.Or(equations("$", key.Variables), "(all)"), heldProgress(key, held.Terms), deadline, heldPositions(key)})
	}
	return rows
}

// equations writes a JSON object as a = 1, b = 2.
func equations(prefix string, object json.RawMessage) string {
	var parts []string
	// The reply is validated again, since reading members trusts it.
	if compact, err := publication.AppendJSON(nil, object); err == nil {
		for member := range publication.Members(compact) {
			parts = append(parts, fmt.Sprintf("%s%s = %s", prefix, member.Key, prose.Shorten(string(member.Value), 40)))
		}
	}
	return strings.Join(parts, ", ")
}

func heldProgress(key *client.HeldKey, terms []string) string {
	progress := fmt.Sprintf("%d of %d", key.Have, key.Need)
	first := func(indexes []int) string {
		if len(indexes) == 0 || indexes[0] < 0 || indexes[0] >= len(terms) {
			return ""
		}
		return prose.Shorten(terms[indexes[0]], 50)
	}
	switch filled, next := first(key.Filled), first(key.Next); {
	case key.Need == 0:
		progress = cmp.Or(equations("", key.Values), counted(key.Count, "publication"))
	case strings.HasPrefix(filled, "!"):
		progress += ", ruled out by " + filled
	case next != "" && len(terms) > 1:
		progress += ", needs " + next
	}
	if key.Waiting > 0 {
		progress += fmt.Sprintf(" (%d ahead of the clock)", key.Waiting)
	}
	return progress
}

func heldPositions(key *client.HeldKey) string {
	const most = 5
	var shown []string
	for _, position := range key.Positions[:min(len(key.Positions), most)] {
		shown = append(shown, strconv.FormatUint(position, 10))
	}
	if key.Count > len(shown) {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), key.Count-len(shown))
	}
	return strings.Join(shown, ", ")
}

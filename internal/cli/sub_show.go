package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
)

func (s *subCommands) list() *cobra.Command {
	var query client.SubscriptionQuery
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the subscriptions",
		Example: `  tidings sub list
  tidings sub list --failing --label team=roads
  tidings sub list | jq -r 'select(.backlog > 0) | .name'`,
		Args:              arguments(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			rows := [][]string{{"NAME", "STATE", "BACKLOG", "LAG", "CPU", "HOLDING", "CONSUMER", "FILTER"}}
			anyCostly := false
			for sub, err := range broker.FindAll(ctx, query) {
				if err == nil && !s.stdout.terminal {
					err = s.printJSON(sub)
				}
				if err != nil {
					return err
				}
				if s.stdout.terminal {
					anyCostly = anyCostly || sub.Lag > 0 || sub.CPUSeconds >= 1 || sub.HoldingBytes >= 1<<20
					rows = append(rows, []string{
						sub.Name, sub.State, backlog(sub), unlessZero(sub.Lag), cpuTime(sub), sizeUnlessZero(sub.HoldingBytes),
						prose.Shorten(consumer(sub.Consumer), 32), prose.Shorten(filterOnOneLine(sub.Filter), 60),
					})
				}
			}
			if !anyCostly { // the filters have more use for the width
				for i := range rows {
					rows[i] = slices.Delete(rows[i], 3, 6)
				}
			}
			if len(rows) > 1 {
				return s.table(rows)
			}
			if s.stdout.terminal && query != (client.SubscriptionQuery{}) {
				s.note("No subscription is like that.")
			} else if s.stdout.terminal {
				s.note(`There are no subscriptions. Make one with "tidings sub create NAME FILTER".`)
			}
			return nil
		}),
	}
	addQueryFlags(command, &query)
	return command
}

func (s *subCommands) show() *cobra.Command {
	return s.named("show", "Show a subscription's settings, backlog and last error", func(ctx context.Context, broker *client.Client, name string) error {
		sub, err := broker.Get(ctx, name)
		if err != nil {
			return err
		}
		if !s.stdout.terminal {
			return s.printJSON(sub)
		}
		return s.table(append(settings(sub), condition(sub)...))
	})
}

// table aligns rows, and leaves out any whose last cell is empty.
func (a *app) table(rows [][]string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = harmless(cell)
		}
		if row[len(row)-1] != "" {
			_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
		}
	}
	return table.Flush()
}

func settings(sub client.Subscription) [][]string {
	levels := sub.Policy.Continuity
	until := never
	if sub.Until != nil {
		until = *sub.Until
	}
	return slices.Concat([][]string{{"Name", sub.Name}}, rowsOf("Description", sub.Description), rowsOf("Filter", sub.Filter), [][]string{
		{"Guard", oneLine(sub.Guard)},
		{"Bound", oneLine(sub.Bound)},
		{"Labels", sub.Labels.String()},
		{"Set", sub.Set},
		{"Consumer", consumer(sub.Consumer)},
	}, shapeRows(sub), [][]string{
		{"Range", "from " + cmp.Or(sub.From, "its creation") + " until " + until},
		{"Version", fmt.Sprintf("%d, after position %d", sub.Version, sub.Position)},
		{"Continuity", fmt.Sprintf("filter %s, consumer %s, policy %s", levels.Filter, levels.Consumer, levels.Policy)},
		{"Max attempts", unlessZero(sub.Policy.MaxAttempts)},
		{"Max holding", sizeUnlessZero(sub.Policy.MaxHolding)},
		{"Created", clock(sub.Created)},
		{"Expires", sub.Policy.Expires},
	})
}

// rowsOf gives each line of a text a row, under one heading.
func rowsOf(heading, text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows, heading = append(rows, []string{heading, strings.TrimRight(oneLine(line), " ")}), ""
	}
	return rows
}

// delivered is shown only where the acknowledged seq would give the wrong idea. A broker that
// does not count deliveries gives 0, and so may one whose notifications all became dead letters.
func delivered(sub client.Subscription) string {
	if sub.Delivered == sub.Acknowledged {
		return ""
	}
	return unlessZero(sub.Delivered)
}

func condition(sub client.Subscription) [][]string {
	rows := [][]string{
		{"State", sub.State},
		{"Paused because", sub.PauseReason},
		{"Backlog", backlog(sub)},
		{"Lag", unlessZero(sub.Lag)},
		{"CPU time", cpuTime(sub)},
		{"Acknowledged", unlessZero(sub.Acknowledged)},
		{"Delivered", delivered(sub)},
		{"In doubt", unlessZero(sub.InDoubt)},
		{"Failed attempts", unlessZero(sub.Attempts)},
		{"Last error", sub.LastError},
		{"Dead letters", unlessZero(sub.DeadLetters)},
		{"Dead letters dropped", unlessZero(sub.DeadLettersDropped)},
		{"Replays under way", unlessZero(sub.Replays)},
		{"Waiting for partners", unlessZero(sub.Holding)},
		{"Holding", sizeUnlessZero(sub.HoldingBytes)},
		{"Left out as late", unlessZero(sub.Late)},
		{"Left out as unreadable", unlessZero(sub.Unreadable)},
		{"Left out as future-dated", unlessZero(sub.Future)},
	}
	if !sub.Propagated {
		rows = append(rows, []string{"Propagated", "not yet to every linked site"})
	}
	if !sub.NextAttempt.IsZero() {
		rows = append(rows, []string{"Next attempt", clock(sub.NextAttempt)})
	}
	if sub.Pending != nil {
		rows = append(rows, []string{"Changing to", consumer(sub.Pending.Consumer) + ", by " + clock(sub.Pending.Deadline)})
	}
	return rows
}

func backlog(sub client.Subscription) string {
	if sub.Scanning {
		return "at least " + humanize.Comma(int64(sub.Backlog))
	}
	return humanize.Comma(int64(sub.Backlog))
}

func consumer(c client.Consumer) string {
	if c.Publish {
		return "publish"
	}
	return cmp.Or(c.URL, "inbox "+c.Inbox)
}

func unlessZero[N int | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return humanize.Comma(int64(n))
}

func sizeUnlessZero(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(bytes))
}

// cpuTime is empty for less than 10 ms.
func cpuTime(sub client.Subscription) string {
	if sub.CPUSeconds < 0.01 {
		return ""
	}
	return fmt.Sprintf("%.2fs", sub.CPUSeconds)
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

func oneLine(text string) string { return lineBreaks.Replace(text) }

// filterOnOneLine drops comments, since the lines after one would look like part of it.
func filterOnOneLine(text string) string {
	if strings.Contains(text, "#") && strings.Contains(text, "\n") {
		if pattern, err := language.Parse(text); err == nil {
			text = pattern.String()
		}
	}
	return oneLine(text)
}

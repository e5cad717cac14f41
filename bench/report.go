package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// report returns the results as two Markdown tables.
func report(results []comparison) string {
	speeds := [][]string{{"Workload", "Subscriptions", "Tidings", "First pass"}}
	for _, rival := range rivals {
		speeds[0] = append(speeds[0], rival.name)
	}
	costs := [][]string{{
		"Workload", "Subscriptions", "Bytes each", "Allocations an event", "Add", "Remove",
		"Longest change", "Churned speed", "Churned bytes",
	}}
	for _, c := range results {
		p, size := c.tidings, short(float64(c.subscriptions))
		row := []string{c.workload, size, short(p.best), short(p.first)}
		for _, rate := range c.rivalRates {
			row = append(row, unlessZero(rate, fmt.Sprintf("%s (%s×)", short(rate), short(p.best/rate))))
		}
		speeds = append(speeds, row)
		costs = append(costs, []string{
			c.workload, size, fmt.Sprintf("%.0f", p.bytes), fmt.Sprintf("%.1f", p.allocations),
			costOf(p.add, p.best), costOf(p.remove, p.best), max(p.add.longest, p.remove.longest).Round(time.Microsecond).String(),
			unlessZero(p.churnedSpeed, fmt.Sprintf("%.2f×", p.churnedSpeed)), unlessZero(p.churnedBytes, fmt.Sprintf("%.2f×", p.churnedBytes)),
		})
	}
	return "Events a second in one thread, from JSON bytes to ids, and how many times faster Tidings is. All totals were right.\n\n" +
		markdownTable(speeds) +
		"\nThe index. Adding and removing are also given in events matched, and churn replaces every subscription ten times.\n\n" +
		markdownTable(costs)
}

func costOf(s stopwatch, rate float64) string {
	return fmt.Sprintf("%.1f µs (%.1f)", s.meanSeconds()*1e6, s.meanSeconds()*rate)
}

func unlessZero(figure float64, text string) string {
	if figure == 0 {
		return "–"
	}
	return text
}

// short writes a number with three digits at most.
func short(n float64) string {
	for _, unit := range []string{"", "k"} {
		if n < 999.5 {
			return fmt.Sprintf("%.3g%s", n, unit)
		}
		n /= 1000
	}
	return fmt.Sprintf("%.3gM", n)
}

func markdownTable(rows [][]string) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for i, row := range rows {
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(row, "\t| "))
		if i == 0 {
			fmt.Fprintf(out, "%s|\n", strings.Repeat("| ---\t", len(row)))
		}
	}
	out.Flush()
	return text.String()
}

package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/language"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain FILTER PUBLICATION",
		Short: "Say why a publication does or does not match",
		Long: `Try each predicate of a filter on one publication, and say why any fails.
The publication is JSON or bracket text; - reads it from standard input.`,
		Example: `  tidings explain '[city, eq, Toronto][severity, >, 2]' '{"city": "Toronto", "severity": "5"}'
  head -1 app.jsonl | tidings explain '[user.id, isPresent]' -`,
		Args:              arguments("FILTER", "PUBLICATION"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			pattern, err := a.acceptFilter(args[0])
			if err != nil {
				return err
			}
			data, err := a.onePublication(command.Context(), args[1])
			if err != nil {
				return err
			}
			return a.explain(pattern, language.Explain(pattern, data))
		},
	}
}

func (a *app) onePublication(ctx context.Context, argument string) ([]byte, error) {
	from, err := a.pubSource(ctx, "", []string{argument})
	if err != nil {
		return nil, err
	}
	defer from.close()
	records := a.publications(from, inputFlags{})
	data, err := records.Next()
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s holds no publication", from.name)
	}
	if err != nil {
		return nil, from.blame(err)
	}
	data = bytes.Clone(data)
	switch _, err := records.Next(); {
	case err == nil:
		return nil, errors.New(`explain takes one publication; "tidings match" takes many`)
	case !errors.Is(err, io.EOF):
		return nil, from.blame(err)
	}
	return data, nil
}

func (a *app) explain(pattern *language.Pattern, explanation language.Explanation) error {
	if !a.stdout.terminal {
		return a.printJSON(explanation)
	}
	var text strings.Builder
	for _, finding := range explanation.Predicates {
		mark := a.stdout.paint(red, "✗")
		if finding.Holds {
			mark = a.stdout.paint(green, "✓")
		}
		fmt.Fprintf(&text, "%s %s\n", mark, strings.TrimSpace(harmless(finding.Text)+"  "+a.stdout.paint(faint, harmless(finding.Reason))))
	}
	verdict := "No match."
	if explanation.Match {
		verdict = "It matches."
	} else if !pattern.Plain() {
		verdict = "No match by itself."
	}
	_, err := fmt.Fprintln(a.stdout, text.String()+a.stdout.paint(bold, verdict))
	return err
}

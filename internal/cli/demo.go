package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/demo"
)

// voices says how each line of the tour looks, and how long a person gets to read it.
var voices = map[demo.Voice]struct {
	margin string
	style  style
	pause  time.Duration
}{
	demo.Heading: {"\n", bold, 200 * time.Millisecond},
	demo.Story:   {"   ", "", 450 * time.Millisecond},
	demo.Filter:  {"     ", cyan, 450 * time.Millisecond},
	demo.Match:   {"     ", yellow, 100 * time.Millisecond},
	demo.Verdict: {"   ok: ", green, 700 * time.Millisecond},
}

const afterDemo = `
The brokers and their data are gone. For one that stays, with a console for your browser:

   tidings serve
`

func (a *app) demoCommand() *cobra.Command {
	var fast bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Take a short tour of a throw-away broker",
		Long: `Start a broker in a temporary folder, on a free port, and show a content filter,
an unpaid order, history that runs on into live matches, a filter that is changed
under load, and a subscription made while a second site is cut off. Every result
is checked, and nothing is left behind.`,
		Example: `  tidings demo
  tidings demo --fast`,
		Args:              arguments(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.demo(command.Context(), a.stdout.terminal && !fast)
		},
	}
	command.Flags().BoolVar(&fast, "fast", false, "do not pause for reading")
	return command
}

func (a *app) demo(ctx context.Context, paced bool) error {
	err := demo.Run(ctx, func(voice demo.Voice, line string) {
		look := voices[voice]
		if look.style != "" {
			line = a.stdout.paint(look.style, line)
		}
		a.stdout.printf("%s%s\n", look.margin, line)
		if paced {
			select {
			case <-ctx.Done():
			case <-time.After(look.pause):
			}
		}
	})
	if err == nil {
		_, err = fmt.Fprint(a.stdout, afterDemo)
	}
	return err
}

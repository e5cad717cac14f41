package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/language"
)

type watchFlags struct {
	connection
	request client.WatchRequest
	limit   int
	count   bool
	pattern *language.Pattern
	// last and ended are the position and the log time at which the range ended, once it has.
	last  uint64
	ended time.Time
}

func (f *watchFlags) addTo(command *cobra.Command, fromDefault, untilDefault string) *cobra.Command {
	command.Args, command.ValidArgsFunction = arguments("FILTER"), cobra.NoFileCompletions
	addRangeFlags(command, &f.request.From, &f.request.Until, fromDefault, untilDefault)
	command.Flags().VarP(parsed(&f.limit, parseCount), "limit", "n", "stop after `N` matches")
	command.Flags().BoolVarP(&f.count, "count", "c", false, "print only the number of matches")
	command.Flags().StringVar(&f.request.Latest, "latest", "", "of the past, print only the last match for each value of this `NAME`, by default from the earliest")
	f.addFlags(command.Flags())
	return command
}

func (a *app) watchCommand() *cobra.Command {
	var f watchFlags
	command := f.addTo(&cobra.Command{
		Use:   "watch FILTER",
		Short: "Print matches as they happen",
		Long: `Print matches as they happen, until Ctrl-C. With --from, matches from the past
come first and run on into live ones, with none missed or repeated. A watch
stores nothing on the broker, and resumes by itself if its connection breaks.`,
		Example: `  tidings watch '[city, eq, Toronto][severity, >, 2]'
  tidings watch '[level, eq, error]' --from -15m
  tidings watch '[class, eq, reading]' --latest device
  tidings watch '{[class,eq,order][id,eq,$O]} -> !{[class,eq,payment][order,eq,$O]} within 15m'`,
		RunE: f.run(func(ctx context.Context, broker *client.Client, args []string) (err error) {
			if f.pattern, err = a.acceptFilter(args[0]); err != nil {
				return err
			}
			f.request.Filter = args[0]
			out := a.newPrinter(f.count)
			err = a.watch(ctx, broker, &f, out, true)
			if errors.Is(err, context.Canceled) { // the usual way to end a watch
				return out.finish()
			}
			return err
		}),
	}, "now", "never")
	command.Flags().StringVar(&f.request.After, "after", "", "resume after the match that had this `CURSOR`")
	return command
}

func (a *app) queryCommand() *cobra.Command {
	var f watchFlags
	command := f.addTo(&cobra.Command{
		Use:   "query FILTER",
		Short: "Print matches from the past, and stop",
		Long: `Print the matches among the publications that the broker still holds. If there
are none, say which predicate never held, or show the nearest miss.`,
		Example: `  tidings query '[Origin State, eq, Texas][Cost Total $, >, 0]'
  tidings query '[level, eq, error]' --from -1h --count
  tidings query '[level, eq, error]' --from -1h --sites all
  tidings query '{[ok,eq,false][ip,eq,$IP]} * 5 within 60s' | jq .variables.IP
  tidings query '[user,eq,$U][bytes,eq,$B] having sum($B) > 1e9 per $U within 1h' | jq .values`,
		RunE: f.run(func(ctx context.Context, broker *client.Client, args []string) error {
			return a.query(ctx, broker, &f, args[0])
		}),
	}, "earliest", "now")
	command.Flags().StringVar(&f.request.Sites, "sites", "", "with `all`, also ask every linked site for its own publications")
	return command
}

func (a *app) query(ctx context.Context, broker *client.Client, f *watchFlags, filter string) (err error) {
	if f.pattern, err = a.acceptFilter(filter); err != nil {
		return err
	}
	f.request = client.WatchRequest{
		Filter: filter, From: cmp.Or(f.request.From, "earliest"), Until: cmp.Or(f.request.Until, "now"), Latest: f.request.Latest, Sites: f.request.Sites,
	}
	out := a.newPrinter(f.count)
	if err := a.watch(ctx, broker, f, out, false); err != nil {
		return err
	}
	var some *diagnose.Sample
	if f.request.Sites == "" { // a sample of this site says nothing of the others
		some = sampleRange(ctx, broker, f, out.matches > 0)
	}
	if some != nil {
		a.warnOfTypes(some)
	}
	switch {
	case out.matches > 0:
		a.summarize(out)
	case some == nil && out.gaps > 0:
		a.note("No matches in what could be read, which has %s.", counted(out.gaps, "gap"))
	case some != nil:
		a.diagnose(some)
	default:
		a.note("No matches.")
	}
	return nil
}

// summarize gives a person the number of matches that scrolled by.
func (a *app) summarize(out *printer) {
	if a.stdout.terminal && !out.onlyCount {
		a.stderr.printf("%s\n", a.stderr.paint(faint, counted(out.matches, "match")))
	}
}

// watch prints the gaps for what "by" leaves out as they come if it is live, and
// otherwise sums them up at the end.
func (a *app) watch(ctx context.Context, broker *client.Client, f *watchFlags, out *printer, live bool) error {
	out.showTime, f.request.Progress = true, a.stderr.terminal
	watch, err := broker.Watch(ctx, f.request)
	if err != nil {
		return err
	}
	defer watch.Close()
	var left leftOut
	defer a.warnOfLeftOut(&left)
	bar := a.newProgress()
	defer bar.clear()
	for err == nil && (f.limit == 0 || out.matches < uint64(f.limit)) {
		var n client.Notification
		switch n, err = watch.Next(); {
		case err == io.EOF: //nolint:errorlint // bare at the end of the range, and never otherwise
			return out.finish()
		case err != nil:
			return errors.Join(err, out.out.Flush())
		case n.Kind == client.Progress:
			bar.show("Reading history, "+counted(out.matches, "match"), int64(n.Done), int64(n.Total))
		case n.Kind == client.End:
			f.last, f.ended, left.atEnd = n.Position, n.Time, leftOutBy(&n)
		case isLeftOutGap(&n):
			if left.addGap(&n, f.pattern, live); live {
				err = out.print(&n)
			}
		case n.Kind == client.CaughtUp && live:
			err = out.notice(a.note, "Watching for new publications.")
		default:
			err = out.print(&n)
		}
		if err == nil && !watch.Buffered() {
			err = out.out.Flush()
		}
	}
	if err != nil {
		return err
	}
	return out.finish()
}

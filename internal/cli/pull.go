package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
)

const (
	pullBatch = 5000
	// A long poll returns as soon as there is something, so these only bound it.
	scanPoll, followPoll = time.Second, 20 * time.Second
)

type pullFlags struct {
	connection
	limit         int
	wait          time.Duration
	follow, count bool
}

func (a *app) pullCommand() *cobra.Command {
	var f pullFlags
	command := &cobra.Command{
		Use:   "pull INBOX",
		Short: "Print what waits in an inbox, and acknowledge it",
		Long: `Print the matches that wait in an inbox, until it is empty. A batch is
acknowledged only once it has been written, and then does not come again.
A subscription's inbox has its name, unless it was given another.`,
		Example: `  tidings pull urgent
  tidings pull ops --limit 10 --wait 30s
  tidings pull ops --follow >> ops.jsonl`,
		Args:              arguments("INBOX"),
		ValidArgsFunction: f.completeWith(func(s client.Subscription) string { return s.Consumer.Inbox }),
		RunE: f.run(func(ctx context.Context, broker *client.Client, args []string) error {
			return a.pull(ctx, broker, &f, args[0])
		}),
	}
	command.Flags().VarP(parsed(&f.limit, parseCount), "limit", "n", "stop after `N` matches")
	command.Flags().Var(parsed(&f.wait, parseSpan), "wait", "if the inbox is empty, wait this `DURATION` for something to come")
	command.Flags().BoolVar(&f.follow, "follow", false, "keep waiting for more, until Ctrl-C")
	command.Flags().BoolVarP(&f.count, "count", "c", false, "print only the number of matches; they are still acknowledged")
	f.addFlags(command.Flags())
	return command
}

func (a *app) pull(ctx context.Context, broker *client.Client, f *pullFlags, inbox string) error {
	out := a.newPrinter(f.count)
	out.showTime, out.showName = true, true
	patience, unfed := time.Now().Add(f.wait), false
	for request := (client.PullRequest{Max: pullBatch}); f.limit == 0 || out.matches < uint64(f.limit); {
		if f.limit > 0 {
			request.Max = min(pullBatch, f.limit-int(out.matches))
		}
		pulled, err := broker.Pull(ctx, inbox, request)
		if errors.Is(err, context.Canceled) && f.follow {
			break
		}
		if err == nil && pulled.Receipt != "" {
			err = deliver(context.WithoutCancel(ctx), broker, inbox, pulled, out)
		}
		if err != nil {
			return err
		}
		if feeders := pulled.Subscriptions; feeders != nil && *feeders == 0 && !unfed {
			unfed = true
			a.warn("no subscription feeds the inbox %s.%s", inbox, whereInstead(ctx, broker, inbox))
		}
		wait := time.Until(patience)
		if pulled.CaughtUp && !f.follow && (out.matches > 0 || wait <= 0) {
			break
		}
		switch {
		case f.follow:
			wait = followPoll
		case pulled.Receipt != "":
			wait = 0
		case !pulled.CaughtUp:
			wait = scanPoll
		}
		request.Wait = client.Duration(min(wait, followPoll))
	}
	if out.matches == 0 && a.stdout.terminal && !f.count && !unfed {
		a.note("Nothing waits in %s.%s", inbox, whyEmpty(ctx, broker, inbox))
	}
	return out.finish()
}

// whereInstead advises someone who pulls from an inbox that nothing feeds.
func whereInstead(ctx context.Context, broker *client.Client, inbox string) string {
	if sub, err := broker.Get(ctx, inbox); err == nil && sub.Consumer.Inbox != inbox {
		return fmt.Sprintf(" The subscription of that name delivers to %s.", consumer(sub.Consumer))
	}
	return ` See "tidings sub list".`
}

// whyEmpty gives the reason, if it is more than a lack of matches. It looks at
// one page of subscriptions, and says nothing if it cannot.
func whyEmpty(ctx context.Context, broker *client.Client, inbox string) string {
	page, err := broker.List(ctx, "", 0)
	if err != nil {
		return ""
	}
	for _, sub := range page.Subscriptions {
		here := sub.Consumer.Inbox == inbox
		switch {
		case here && sub.State == "paused":
			return fmt.Sprintf(" The subscription %s is paused.", sub.Name)
		case here && sub.InDoubt > 0:
			return fmt.Sprintf(" Another consumer has pulled matches of %s, and has not acknowledged them.", sub.Name)
		}
	}
	return ""
}

// deliver prints what was pulled, and acknowledges it if all was written.
// Otherwise it is handed back, to come again at once.
func deliver(ctx context.Context, broker *client.Client, inbox string, pulled client.Pulled, out *printer) (err error) {
	for i := 0; i < len(pulled.Notifications) && err == nil; i++ {
		if n := &pulled.Notifications[i]; n.Kind == client.End {
			err = out.notice(out.note, "%s: the subscription has reached the end of its range", n.Subscription)
		} else {
			err = out.print(n)
		}
	}
	if err == nil {
		err = out.out.Flush()
	}
	if err != nil {
		_ = broker.Release(ctx, inbox, pulled.Receipt) // failing that, the lease lapses
		return err
	}
	return broker.Ack(ctx, inbox, pulled.Receipt)
}

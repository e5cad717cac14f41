package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/prose"
)

func (s *subCommands) attempts() *cobra.Command {
	return s.named("attempts", "List a webhook's latest attempts, with the endpoint's answers", func(ctx context.Context, broker *client.Client, name string) error {
		attempts, err := broker.Attempts(ctx, name)
		if err != nil {
			return err
		}
		if !s.stdout.terminal {
			for i := 0; err == nil && i < len(attempts); i++ {
				err = s.printJSON(attempts[i])
			}
			return err
		}
		if len(attempts) == 0 {
			s.note("%s has no attempts on record. Only a webhook makes any.", name)
			return nil
		}
		rows := [][]string{{"TIME", "SEQ", "STATUS", "TOOK", "ANSWER"}}
		for _, a := range attempts {
			seq, said := strconv.FormatUint(a.Seq, 10), prose.Shorten(answerOf(a), 80)
			if a.LastSeq != 0 {
				seq += "-" + strconv.FormatUint(a.LastSeq, 10)
			}
			if a.Status == 0 {
				said = strings.TrimSuffix(a.Error+": "+said, ": ")
			}
			rows = append(rows, []string{clock(a.Time), seq, cmp.Or(unlessZero(a.Status), "-"), took(a), cmp.Or(said, "-")})
		}
		return s.table(rows)
	})
}

func answerOf(a client.Attempt) string {
	if a.AnswerWithheld {
		return "(only an admin may see it, as the address is not public)"
	}
	return strings.Join(strings.Fields(a.Answer), " ")
}

func took(a client.Attempt) string {
	return time.Duration(a.Duration).Round(100 * time.Microsecond).String()
}

func (s *subCommands) test() *cobra.Command {
	publication := `{"test":true}`
	command := s.named("test", "Send a publication to a webhook as a match, and store nothing", func(ctx context.Context, broker *client.Client, name string) error {
		a, err := broker.SendTest(ctx, name, publication)
		if err != nil {
			return err
		}
		if !s.stdout.terminal {
			err = s.printJSON(a)
		} else if a.Status != 0 || answerOf(a) != "" {
			err = s.table([][]string{{"Status", unlessZero(a.Status)}, {"Took", took(a)}, {"Answer", answerOf(a)}})
		}
		if err == nil && a.Error != "" {
			err = errors.New(a.Error)
		}
		return err
	})
	command.Use += " [PUBLICATION]"
	command.Long = `Send a publication to a webhook as a match, signed and shaped like the others, and store nothing.
It need not match the filter, and is {"test":true} by default. The command fails unless the endpoint takes it.`
	command.Example += "\n" + `  tidings sub test urgent '{"severity": 3}'`
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) < 2 {
			return arguments("NAME")(command, args)
		}
		publication = args[1]
		return arguments("NAME", "PUBLICATION")(command, args)
	}
	return command
}

func (s *subCommands) replay() *cobra.Command {
	var r client.ReplayRequest
	stop := false
	command := s.named("replay", "Send the matches of a past range again, under new seqs", func(ctx context.Context, broker *client.Client, name string) error {
		switch {
		case stop && r != client.ReplayRequest{}:
			return mistake("--stop ends all the replays of a subscription, and takes no range")
		case stop:
			count, err := broker.StopReplays(ctx, name)
			if err != nil {
				return err
			}
			return s.result(client.Counted{Count: count}, "Stopped %s.", counted(count, "replay"))
		case r.From == "":
			return mistake("a replay needs --from: earliest, an instant, a time ago (-15m) or a position (@41)")
		}
		sub, err := broker.Replay(ctx, name, r)
		if err != nil {
			return err
		}
		return s.result(sub, "Replaying %s from %s until %s. The matches go out as its consumer takes them.", name, r.From, cmp.Or(r.Until, "now"))
	})
	command.Example = "  tidings sub replay urgent --from -2h\n  tidings sub replay urgent --from @41 --until @90\n  tidings sub replay urgent --stop"
	addRangeFlags(command, &r.From, &r.Until, "none: it must be given", "now")
	command.Flags().BoolVar(&stop, "stop", false, "end the replays that have yet to finish")
	return command
}

func (s *subCommands) discard() *cobra.Command {
	return s.named("discard", "Drop all of a subscription's dead letters", func(ctx context.Context, broker *client.Client, name string) error {
		count, err := broker.DiscardDeadLetters(ctx, name)
		if err != nil {
			return err
		}
		return s.result(client.Counted{Count: count}, "Discarded %s.", counted(count, "dead letter"))
	})
}

// addQueryFlags adds the flags that select subscriptions.
func addQueryFlags(command *cobra.Command, q *client.SubscriptionQuery) {
	flags := command.Flags()
	flags.StringVar(&q.Prefix, "prefix", "", "only those whose names begin with `TEXT`")
	flags.StringVar(&q.Search, "search", "", "only those with `TEXT` in the name, filter, description, labels or consumer, in any case")
	flags.StringVar(&q.State, "state", "", "only those in this `STATE`: active, paused or ended")
	flags.BoolVar(&q.Failing, "failing", false, "only those that have failed since their last success")
	flags.StringVar(&q.Owner, "owner", "", "only those of the token with this `NAME`")
	flags.Var(parsed(&q.Labels, func(text string) (client.Labels, error) {
		name, value, found := strings.Cut(text, "=")
		labels := q.Labels.Map()
		if _, repeated := labels[name]; !found || repeated {
			return q.Labels, errors.New("expected NAME=VALUE, and each name once")
		}
		labels[name] = value
		return client.NewLabels(labels), nil
	}), "label", "only those with the label `NAME=VALUE`; may be repeated")
	suggest(command, "state", "active", "paused", "ended")
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
)

// subCommands makes the commands under "sub", which share its connection.
type subCommands struct {
	*app
	connection
}

func (a *app) subCommand() *cobra.Command {
	s := &subCommands{app: a}
	command := &cobra.Command{
		Use:     "sub",
		Aliases: []string{"subs", "subscription"},
		Short:   "Create, change and inspect durable subscriptions",
		Long: `A subscription keeps its matches until they are acknowledged, across restarts.
They wait in an inbox for "tidings pull", or are posted to a webhook.`,
		Example: `  tidings sub create urgent '[severity, >, 2]'
  tidings sub update urgent --filter '[severity, >, 3]'
  tidings sub apply --file rules.yaml
  tidings sub list`,
	}
	s.addFlags(command.PersistentFlags())
	addSubcommands(command, s.create(), s.update(), s.apply(), s.list(), s.show(), s.held(), s.pause(), s.resume(), s.delete(), s.deadLetters(), s.redrive(),
		s.discard(), s.attempts(), s.test(), s.replay())
	return command
}

// named makes a command that is about one subscription.
func (s *subCommands) named(verb, short string, do func(ctx context.Context, broker *client.Client, name string) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           "  tidings sub " + verb + " urgent",
		Args:              arguments("NAME"),
		ValidArgsFunction: s.completeWith(func(s client.Subscription) string { return s.Name }),
		RunE: s.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := checkName("a subscription", args[0]); err != nil {
				return err
			}
			return do(ctx, broker, args[0])
		}),
	}
}

func (s *subCommands) pause() *cobra.Command {
	return s.named("pause", "Hold a subscription's deliveries; nothing is lost", func(ctx context.Context, broker *client.Client, name string) error {
		paused, err := broker.Pause(ctx, name)
		if err != nil {
			return err
		}
		return s.result(paused, "Paused %s. Its matches are kept until it resumes.", name)
	})
}

func (s *subCommands) resume() *cobra.Command {
	return s.named("resume", "Deliver again after a pause", func(ctx context.Context, broker *client.Client, name string) error {
		resumed, err := broker.Resume(ctx, name)
		if err != nil {
			return err
		}
		return s.result(resumed, "Resumed %s, with a backlog of %s.", name, backlog(resumed))
	})
}

func (s *subCommands) delete() *cobra.Command {
	command := s.named("delete", "End a subscription, and drop its backlog", func(ctx context.Context, broker *client.Client, name string) error {
		return s.deleted(name, broker.Delete(ctx, name))
	})
	command.Aliases = []string{"rm"}
	return command
}

func (s *subCommands) deadLetters() *cobra.Command {
	return s.named("dead-letters", "Print the matches that ran out of attempts", func(ctx context.Context, broker *client.Client, name string) error {
		out := s.newPrinter(false)
		out.showTime = true
		for letter, err := range broker.DeadLetters(ctx, name) {
			if err == nil {
				err = out.print(&letter)
			}
			if err != nil {
				return errors.Join(err, out.finish())
			}
		}
		if out.matches == 0 && s.stdout.terminal {
			s.note("%s has no dead letters.", name)
		}
		return out.finish()
	})
}

func (s *subCommands) redrive() *cobra.Command {
	var seqs []uint64
	command := s.named("redrive", "Send dead letters again: all, or those with these seqs", func(ctx context.Context, broker *client.Client, name string) error {
		count, err := broker.Redrive(ctx, name, seqs...)
		if err != nil {
			return err
		}
		return s.result(client.Counted{Count: count}, "Sent %s again.", counted(count, "dead letter"))
	})
	command.Use += " [SEQ...]"
	command.Example += "\n  tidings sub redrive urgent 7 12"
	command.Args = func(command *cobra.Command, args []string) error {
		for _, text := range args[min(1, len(args)):] {
			seq, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not a seq; \"tidings sub dead-letters\" shows them", text)
			}
			seqs = append(seqs, seq)
		}
		return arguments("NAME")(command, args[:min(1, len(args))])
	}
	return command
}

// completeWith completes a first argument from the broker's subscriptions.
func (c *connection) completeWith(word func(client.Subscription) string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 || applyVariables(command) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		broker, err := c.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		for s, err := range broker.Subscriptions(ctx) {
			if w := word(s); err == nil && w != "" && strings.HasPrefix(w, typed) {
				words = append(words, w)
			}
		}
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/spaces"
)

// spaceCommands makes the commands under "space", which share its connection.
type spaceCommands struct {
	*app
	connection
}

func (a *app) spaceCommand() *cobra.Command {
	s := &spaceCommands{app: a}
	command := &cobra.Command{
		Use:     "space",
		Aliases: []string{"spaces"},
		Short:   "Manage spaces, each a journal of its own",
		Long: `A space has its own positions, subscriptions, names, retention and limits.
Other commands reach one with --space NAME. These take the broker's --token.`,
		Example: `  tidings space create eu --retain 30d --max-bytes 50GB
  tidings space list`,
	}
	s.addFlags(command.PersistentFlags())
	cobra.CheckErr(command.PersistentFlags().MarkHidden("space"))
	addSubcommands(command, s.create(), s.update(), s.list(), s.show(), s.delete())
	return command
}

// manage is run at the plain routes, since the space of --space may be the one that is missing or damaged.
func (s *spaceCommands) manage(do func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		s.space = ""
		return s.run(do)(command, args)
	}
}

// named makes a command that is about one space.
func (s *spaceCommands) named(verb, short string, do func(ctx context.Context, broker *client.Client, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  tidings space " + verb + " eu",
		Args: arguments("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.manage(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := spaces.CheckName(args[0]); err != nil {
				return mistake("%w", err)
			}
			return do(ctx, broker, args[0])
		}),
	}
}

func parseSpaceName(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return text, spaces.CheckName(text)
}

// addSettingFlags fills settings from the command line alone. TIDINGS_RETAIN is
// meant for serve, and must not shorten a space's retention unasked.
func addSettingFlags(command *cobra.Command, settings *client.SpaceSettings) {
	var given client.SpaceSettings
	add := func(flag, usage string, set func(text string) error) {
		command.Flags().Var(parsed(new(struct{}), func(text string) (struct{}, error) {
			if text != "default" {
				return struct{}{}, set(text)
			}
			given.Reset = append(given.Reset, strings.ReplaceAll(flag, "-", "_"))
			return struct{}{}, nil
		}), flag, usage)
	}
	add("retain", `keep publications for this `+"`DURATION`"+`; 0 is for ever, and "default" follows the broker's flag`, func(text string) error {
		span, err := parseSpan(text)
		given.Retain = publication.FormatDuration(span)
		return err
	})
	add("max-bytes", `refuse publications past this `+"`SIZE`"+`; 0 is no limit, and "default" follows the broker's flag`, func(text string) error {
		size, err := limit.ParseBytes(text)
		given.MaxBytes = &size
		return err
	})
	add("max-subscriptions", "hold at most `N` subscriptions; 0 is no limit", func(text string) error {
		count, err := parseCount(text)
		given.MaxSubscriptions = new(int64(count))
		return err
	})
	checkArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error { // this runs before variables are applied
		*settings = given
		return checkArgs(command, args)
	}
}

func (s *spaceCommands) create() *cobra.Command {
	var settings client.SpaceSettings
	command := s.named("create", "Create a space", func(ctx context.Context, broker *client.Client, name string) error {
		space, err := broker.CreateSpace(ctx, name, settings)
		if err != nil {
			return err
		}
		return s.result(space, "Created %s. Use it with --space %s, or under /spaces/%s.", name, name, name)
	})
	command.Example += " --retain 30d --max-bytes 50GB --max-subscriptions 100000"
	addSettingFlags(command, &settings)
	return command
}

func (s *spaceCommands) update() *cobra.Command {
	var settings client.SpaceSettings
	command := s.named("update", "Change a space's settings, while it serves", func(ctx context.Context, broker *client.Client, name string) error {
		if settings.Retain == "" && settings.MaxBytes == nil && settings.MaxSubscriptions == nil && settings.Reset == nil {
			return mistake("say what to change, with --retain, --max-bytes or --max-subscriptions")
		}
		space, err := broker.UpdateSpace(ctx, name, settings)
		if err != nil {
			return err
		}
		return s.result(space, "Updated %s.", name)
	})
	command.Example += " --retain 90d --max-bytes default"
	addSettingFlags(command, &settings)
	return command
}

func (s *spaceCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the spaces", Example: "  tidings space list",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.manage(func(ctx context.Context, broker *client.Client, _ []string) error {
			all, err := broker.Spaces(ctx)
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "STATE", "SIZE", "SUBSCRIPTIONS", "PUBLICATIONS/S", "RETAIN"}}
			for _, space := range all {
				row := []string{space.Name, space.State, "-", "-", "-", "-"}
				if !s.stdout.terminal {
					if err := s.printJSON(space); err != nil {
						return err
					}
				} else if space.State == string(spaces.Serving) {
					copy(row[2:], []string{sizeOfSpace(space), subscriptionsOf(space), humanize.Ftoa(space.PublicationsPerSecond), retentionOf(space)})
				} else if space.Error != "" {
					defer s.note("%s: %s", space.Name, prose.Shorten(oneLine(space.Error), 200))
				}
				rows = append(rows, row)
			}
			if !s.stdout.terminal {
				return nil
			}
			return s.table(rows)
		}),
	}
}

func sizeOfSpace(space client.Space) string {
	size := humanize.Bytes(uint64(space.Bytes))
	if space.MaxBytes > 0 {
		size += " of " + humanize.Bytes(uint64(space.MaxBytes))
	}
	return size
}

func subscriptionsOf(space client.Space) string {
	if space.MaxSubscriptions > 0 {
		return fmt.Sprintf("%d of %d", space.Subscriptions, space.MaxSubscriptions)
	}
	return strconv.Itoa(space.Subscriptions)
}

func retentionOf(space client.Space) string {
	if space.Retain == publication.FormatDuration(0) {
		return "for ever"
	}
	return space.Retain
}

func (s *spaceCommands) show() *cobra.Command {
	return s.named("show", "Show a space's settings, size and rates", func(ctx context.Context, broker *client.Client, name string) error {
		space, err := broker.Space(ctx, name)
		if err != nil {
			return err
		}
		if !s.stdout.terminal {
			return s.printJSON(space)
		}
		rows := [][]string{{"Name", space.Name}, {"State", space.State}, {"Error", oneLine(space.Error)}}
		if space.State == string(spaces.Serving) {
			rates := humanize.Ftoa(space.PublicationsPerSecond) + " publications and " + humanize.Ftoa(space.NotificationsPerSecond) + " notifications a second"
			rows = append(rows, [][]string{
				{"Size", sizeOfSpace(space)}, {"Retain", retentionOf(space)}, {"Position", strconv.FormatUint(space.Position, 10)},
				{"Subscriptions", subscriptionsOf(space)}, {"Rates", rates},
			}...)
		}
		return s.table(append(rows, []string{"Members", strings.Join(space.Members, ", ")}, []string{"Leader", space.Leader}))
	})
}

func (s *spaceCommands) delete() *cobra.Command {
	var yes bool
	command := s.named("delete", "Remove a space and all its data", func(ctx context.Context, broker *client.Client, name string) error {
		if !yes && name != spaces.Default { // the broker refuses that one, and says why
			if err := s.confirmDeletion(ctx, broker, name); err != nil {
				return err
			}
		}
		return s.deleted(name, broker.DeleteSpace(ctx, name))
	})
	command.Aliases = []string{"rm"}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return command
}

func (s *spaceCommands) confirmDeletion(ctx context.Context, broker *client.Client, name string) error {
	if !isTerminal(s.stdin) {
		return mistake("deleting a space cannot be undone, and there is no terminal to ask on; add --yes")
	}
	space, err := broker.Space(ctx, name)
	if err != nil {
		return err
	}
	holds := "all its data"
	if space.State == string(spaces.Serving) {
		holds = fmt.Sprintf("its journal of %s and its subscriptions (%d)", humanize.Bytes(uint64(space.Bytes)), space.Subscriptions)
	}
	s.stderr.printf("Delete the space %s, with %s? This cannot be undone. [y/N] ", name, holds)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.stdin).ReadString('\n') // no answer is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "y" || line == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return cmp.Or(ctx.Err(), errors.New("nothing was deleted"))
}

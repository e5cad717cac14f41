package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
)

// linkCommands makes the commands under "link", which share its connection.
type linkCommands struct {
	*app
	connection
}

const linkExample = `  tidings link create centre https://centre.example:7470 --link-token "$TOKEN"`

func (a *app) linkCommand() *cobra.Command {
	l := &linkCommands{app: a}
	command := &cobra.Command{
		Use:     "link",
		Aliases: []string{"links"},
		Short:   "Join this broker to others",
		Long: `A link carries the publications that either end wants of the other, once each
and in order, and catches up after an outage. Make it at one end only.`,
		Example: linkExample + "\n  tidings link list",
	}
	l.addFlags(command.PersistentFlags())
	addSubcommands(command, l.create(), l.list(), l.show(), l.delete())
	return command
}

// named makes a command whose first argument names a link.
func (l *linkCommands) named(verb, short string, do func(ctx context.Context, broker *client.Client, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  tidings link " + verb + " centre",
		Args: arguments("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: l.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := checkName("a link", args[0]); err != nil {
				return err
			}
			return do(ctx, broker, args)
		}),
	}
}

func (l *linkCommands) create() *cobra.Command {
	var (
		command             *cobra.Command
		settings            client.Link
		replace, removeSend bool
	)
	command = l.named("create", "Link to another broker or space", func(ctx context.Context, broker *client.Client, args []string) error {
		settings.Name, settings.URL = args[0], args[1]
		put, done := broker.CreateLink, "Created"
		if replace {
			put, done = broker.PutLink, "Stored"
			// A new token must not quietly let more leave.
			old, err := broker.Link(ctx, settings.Name)
			if err != nil && !refusedAs(err, problem.NotFound) {
				return err
			}
			settings.Direction = cmp.Or(settings.Direction, old.Direction)
			if !removeSend {
				settings.Send = cmp.Or(settings.Send, old.Send)
			}
			if !command.Flags().Changed("always") {
				settings.Always = cmp.Or(settings.Always, old.Always)
			}
		}
		stored, err := put(ctx, settings)
		if refusedAs(err, problem.VersionMismatch) {
			return errors.New("a link of that name exists already; --replace changes it")
		} else if err != nil {
			return err
		}
		if stored.State != client.LinkRefused {
			return l.result(stored, "%s %s. %s", done, stored.Name, outlookOf(stored))
		}
		return cmp.Or(linkRefusal(stored), l.result(stored, "%s %s.", done, stored.Name))
	})
	command.Use, command.Args = "create NAME URL", arguments("NAME", "URL")
	command.Long = `URL is the other space's base URL; several, with commas, for a cluster. Only this
end dials. The link carries what is published from now on.

The command fails if the link is refused. It succeeds if the other end is only out
of reach, as the link then keeps trying.`
	command.Example = linkExample + `
  tidings link create archive https://archive.example:7470 --direction out --always '[class, eq, audit]'`
	flags := command.Flags()
	flags.StringVar(&settings.Token, "link-token", "", "a `TOKEN` of the other side's, with the scope link")
	flags.StringVar(&settings.Direction, "direction", "", "carry publications this `WAY`: both, out or in (default both)")
	flags.Var(parsed(&settings.Send, parseFilled), "send", "let only what matches `FILTER` leave")
	flags.StringVar(&settings.Always, "always", "", "send what matches `FILTER` even if nobody wants it yet")
	flags.BoolVar(&replace, "replace", false, "change a link that exists; what you leave out stays, and so does its token unless you add a URL")
	flags.BoolVar(&removeSend, "remove-send", false, "with --replace, let everything leave again")
	command.MarkFlagsMutuallyExclusive("send", "remove-send")
	suggest(command, "direction", client.LinkBoth, client.LinkOut, client.LinkIn)
	return command
}

func outlookOf(link client.Link) string {
	if link.State == client.LinkConnected {
		return fmt.Sprintf("It is connected to the site %s.", link.Site)
	}
	return fmt.Sprintf("It is waiting, and keeps trying: %s.", oneLine(cmp.Or(link.LastError, "the other end has not answered yet")))
}

// linkRefusal fails the command, so that a script does not go on as if the sites were joined.
func linkRefusal(link client.Link) error {
	return advise(fmt.Errorf("the link %s is stored, but refused: %s", link.Name, oneLine(link.LastError)),
		`Give the command again with --replace to change it, or remove it with "tidings link delete %s".`, link.Name)
}

func (l *linkCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the links, whichever end made them", Example: "  tidings link list",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: l.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			links, err := broker.Links(ctx)
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "SITE", "STATE", "SENT", "RECEIVED", "LAG", "INTEREST", "LAST ERROR"}}
			for _, link := range links {
				if !l.stdout.terminal {
					if err := l.printJSON(link); err != nil {
						return err
					}
				}
				rows = append(rows, []string{
					link.Name, cmp.Or(link.Site, "-"), link.State, fmt.Sprint(link.Sent), fmt.Sprint(link.Received), fmt.Sprint(link.Lag),
					strconv.Itoa(link.Interest), prose.Shorten(oneLine(cmp.Or(link.LastError, "-")), 50),
				})
			}
			switch {
			case !l.stdout.terminal:
				return nil
			case len(links) == 0:
				l.note(`There are no links. Make one with "tidings link create NAME URL".`)
				return nil
			}
			return l.table(rows)
		}),
	}
}

func (l *linkCommands) show() *cobra.Command {
	return l.named("show", "Show a link's settings and state, without its token", func(ctx context.Context, broker *client.Client, args []string) error {
		link, err := broker.Link(ctx, args[0])
		if err != nil {
			return err
		}
		if !l.stdout.terminal {
			return l.printJSON(link)
		}
		return l.table([][]string{
			{"Name", link.Name}, {"URL", cmp.Or(link.URL, "none: the other end dials")}, {"Site", link.Site}, {"State", link.State},
			{"Direction", link.Direction}, {"Send", oneLine(link.Send)}, {"Always", oneLine(link.Always)},
			{"Sent", fmt.Sprint(link.Sent)}, {"Received", fmt.Sprint(link.Received)}, {"Lag", fmt.Sprint(link.Lag)},
			{"Interest", strconv.Itoa(link.Interest)}, {"Last error", oneLine(link.LastError)},
		})
	})
}

func (l *linkCommands) delete() *cobra.Command {
	command := l.named("delete", "End a link; what it has carried stays", func(ctx context.Context, broker *client.Client, args []string) error {
		return l.deleted(args[0], broker.DeleteLink(ctx, args[0]))
	})
	command.Aliases = []string{"rm"}
	return command
}

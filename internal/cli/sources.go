package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
)

// sourceCommands makes the commands under "source", which share its connection.
type sourceCommands struct {
	*app
	connection
}

func (a *app) sourceCommand() *cobra.Command {
	s := &sourceCommands{app: a}
	command := &cobra.Command{
		Use:     "source",
		Aliases: []string{"sources"},
		Short:   "Let other services' webhooks in",
		Long: `A source turns each webhook that another service posts to it into the
publication {"source": NAME, "headers": {...}, "body": ...}.`,
		Example: `  tidings source create github --verify github --secret "$SECRET" --header X-GitHub-Event
  tidings source list`,
	}
	s.addFlags(command.PersistentFlags())
	addSubcommands(command, s.create(), s.list(), s.show(), s.delete())
	return command
}

// named makes a command that is about one source.
func (s *sourceCommands) named(verb, short string, do func(ctx context.Context, broker *client.Client, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  tidings source " + verb + " github",
		Args: arguments("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := checkName("a source", args[0]); err != nil {
				return err
			}
			return do(ctx, broker, args[0])
		}),
	}
}

func (s *sourceCommands) create() *cobra.Command {
	var (
		settings client.Source
		verify   client.Verify
		replace  bool
	)
	command := s.named("create", "Create a source", func(ctx context.Context, broker *client.Client, name string) error {
		if settings.Name = name; verify.Scheme != "" {
			settings.Verify = &verify
		} else if verify.Secret != "" {
			return mistake("--secret needs --verify, to say how deliveries are signed")
		}
		put, done := broker.CreateSource, "Created"
		if replace {
			put, done = broker.PutSource, "Stored"
		} else if verify.Scheme != "" && verify.Secret == "" {
			return mistake("--verify needs the secret that the sender signs with, in --secret or TIDINGS_SECRET")
		}
		stored, err := put(ctx, settings)
		if refusedAs(err, problem.VersionMismatch) {
			return errors.New("a source of that name exists already; --replace changes it")
		} else if err != nil {
			return err
		}
		return s.result(stored, "%s %s. It takes deliveries at %s, with %s.", done, name, broker.SourceURL(name), proofOf(stored))
	})
	command.Example = `  tidings source create github --verify github --secret "$SECRET" --header X-GitHub-Event
  tidings source create shop --set tenant=t1`
	flags := command.Flags()
	flags.StringVar(&verify.Scheme, "verify", "", "check signatures by `SCHEME`: github, stripe or standard-webhooks (default: ask for a token)")
	flags.StringVar(&verify.Secret, "secret", "", "the `SECRET` that the sender signs with")
	flags.StringSliceVar(&settings.Headers, "header", nil, "copy the header `NAME` into each publication; may be repeated")
	added := map[string]any{}
	flags.Var(parsed(&settings.Set, func(text string) (json.RawMessage, error) {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return nil, errors.New("expected NAME=VALUE, such as tenant=t1")
		}
		if added[name] = value; json.Valid([]byte(value)) {
			added[name] = json.RawMessage(value)
		}
		return json.Marshal(added)
	}), "set", "add `NAME=VALUE` to each publication, as JSON if it is that and else as text; may be repeated")
	flags.BoolVar(&replace, "replace", false, "replace the settings of a source that exists; its secret stays unless one is given")
	suggest(command, "verify", "github", "stripe", "standard-webhooks")
	return command
}

func proofOf(source client.Source) string {
	if source.Verify == nil {
		return "a token"
	}
	return "a " + source.Verify.Scheme + " signature"
}

func (s *sourceCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the sources", Example: "  tidings source list",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			rows := [][]string{{"NAME", "NEEDS", "HEADERS", "SET"}}
			for source, err := range broker.Sources(ctx) {
				if !s.stdout.terminal && err == nil {
					err = s.printJSON(source)
				}
				if err != nil {
					return err
				}
				headers, set := cmp.Or(strings.Join(source.Headers, ", "), "-"), cmp.Or(string(source.Set), "-")
				rows = append(rows, []string{source.Name, proofOf(source), prose.Shorten(headers, 40), prose.Shorten(set, 40)})
			}
			switch {
			case !s.stdout.terminal:
				return nil
			case len(rows) == 1:
				s.note(`There are no sources. Make one with "tidings source create NAME".`)
				return nil
			}
			return s.table(rows)
		}),
	}
}

func (s *sourceCommands) show() *cobra.Command {
	return s.named("show", "Show a source's address and settings, without its secret", func(ctx context.Context, broker *client.Client, name string) error {
		source, err := broker.Source(ctx, name)
		if err != nil {
			return err
		}
		if !s.stdout.terminal {
			return s.printJSON(source)
		}
		return s.table([][]string{
			{"Name", source.Name}, {"URL", broker.SourceURL(name)}, {"Needs", proofOf(source)},
			{"Headers", strings.Join(source.Headers, ", ")}, {"Set", string(source.Set)}, {"Bound", oneLine(source.Bound)},
		})
	})
}

func (s *sourceCommands) delete() *cobra.Command {
	command := s.named("delete", "Remove a source; its publications stay", func(ctx context.Context, broker *client.Client, name string) error {
		return s.deleted(name, broker.DeleteSource(ctx, name))
	})
	command.Aliases = []string{"rm"}
	return command
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/prose"
)

// tokenCommands makes the commands under "token", which share its connection.
type tokenCommands struct {
	*app
	connection
}

func (a *app) tokenCommand() *cobra.Command {
	t := &tokenCommands{app: a}
	command := &cobra.Command{
		Use:     "token",
		Aliases: []string{"tokens"},
		Short:   "Make, list and revoke the tokens of a space",
		Long: `A token lets a tenant into one space, within its scopes, filter and limits.
These commands take an admin's token.`,
		Example: `  tidings token create acme --scope publish,subscribe --filter '[tenant, eq, acme]'
  tidings token revoke acme`,
	}
	t.addFlags(command.PersistentFlags())
	addSubcommands(command, t.create(), t.list(), t.revoke())
	return command
}

func (t *tokenCommands) create() *cobra.Command {
	var request client.TokenRequest
	command := &cobra.Command{
		Use: "create NAME", Short: "Make a token, and print its secret, once",
		Example: `  tidings token create acme --scope publish,subscribe --filter '[tenant, eq, acme]' --max-subscriptions 100
  tidings token create ci --scope publish --expires 30d | jq -r .token`,
		Args: arguments("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: t.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if request.Name = args[0]; request.Scopes == nil {
				return mistake("give --scope, with any of publish, subscribe, watch, link and admin")
			}
			if request.Expires == never {
				request.Expires = ""
			}
			created, err := broker.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			return t.result(created, "Created %s. Keep its secret, which is not shown again: %s", created.Name, created.Secret)
		}),
	}
	flags, limits := command.Flags(), &request.Limits
	flags.StringSliceVar(&request.Scopes, "scope", nil, "allow `SCOPE`: publish, subscribe, watch, link or admin; may be repeated")
	flags.Var(parsed(&request.Filter, parseFilled), "filter", "let it publish and see only what passes `FILTER`")
	flags.StringVar(&request.Expires, "expires", "", "revoke it at `T`: an instant, 30d from now, or never")
	flags.Var(parsed(&limits.Subscriptions, parseCount), "max-subscriptions", "let it own up to `N` subscriptions")
	flags.Var(parsed(&limits.PublicationsPerSecond, parsePerSecond), "max-rate", "let it publish up to `N` a second")
	flags.Var(parsed(&limits.Watches, parseCount), "max-watches", "let it have up to `N` watches open")
	flags.Var(parsed(&limits.HoldingBytes, limit.ParseBytes), "max-holding", "let its patterns together hold up to this `SIZE`, such as 64MiB")
	suggest(command, "scope", "publish", "subscribe", "watch", "link", "admin")
	return command
}

func (t *tokenCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the tokens, without their secrets", Example: "  tidings token list",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: t.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			rows := [][]string{{"NAME", "SCOPES", "EXPIRES", "LIMITS", "FILTER"}}
			for token, err := range broker.Tokens(ctx) {
				if !t.stdout.terminal && err == nil {
					err = t.printJSON(token)
				}
				if err != nil {
					return err
				}
				rows = append(rows, tokenRow(&token))
			}
			switch {
			case !t.stdout.terminal:
				return nil
			case len(rows) == 1:
				t.note(`There are no tokens, besides any in the token file. Make one with "tidings token create NAME".`)
				return nil
			}
			return t.table(rows)
		}),
	}
}

func tokenRow(token *client.Token) []string {
	expires := never
	if !token.Expires.IsZero() {
		expires = token.Expires.Format(time.RFC3339)
	}
	var limits []string
	for _, l := range []struct {
		set  bool
		text string
	}{
		{token.Limits.Subscriptions > 0, counted(token.Limits.Subscriptions, "subscription")},
		{token.Limits.PublicationsPerSecond > 0, fmt.Sprintf("%g a second", token.Limits.PublicationsPerSecond)},
		{token.Limits.Watches > 0, fmt.Sprintf("%d watching", token.Limits.Watches)},
		{token.Limits.HoldingBytes > 0, sizeUnlessZero(token.Limits.HoldingBytes) + " held"},
	} {
		if l.set {
			limits = append(limits, l.text)
		}
	}
	return []string{
		token.Name, cmp.Or(strings.Join(token.Scopes, ","), "-"), expires, cmp.Or(strings.Join(limits, ", "), "-"),
		prose.Shorten(cmp.Or(oneLine(token.Filter), "-"), 50),
	}
}

func (t *tokenCommands) revoke() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Aliases: []string{"delete", "rm"}, Short: "Revoke a token, and pause its subscriptions", Example: "  tidings token revoke acme",
		Args: arguments("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: t.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := checkName("a token", args[0]); err != nil {
				return err
			}
			err := broker.RevokeToken(ctx, args[0])
			if err == nil && t.stdout.terminal {
				t.stdout.printf("Revoked %s. Its subscriptions are paused; \"tidings sub list --owner %[1]s\" shows them.\n", harmless(args[0]))
			}
			return err
		}),
	}
}

// addOwnerFlags adds --owner and --bound.
func addOwnerFlags(command *cobra.Command, owner, bound *string) {
	command.Flags().Var(parsed(owner, parseFilled), "owner", "admin: give it to the token with this `NAME`, whose filter and limits then apply")
	command.Flags().Var(parsed(bound, parseFilled), "bound", "admin: let it see only what passes `FILTER`, whatever its own filter says")
}

// addRemoveOwnerFlags adds --remove-owner and --remove-bound.
func addRemoveOwnerFlags(command *cobra.Command, change *client.Change) {
	for _, field := range []string{"owner", "bound"} {
		command.Flags().BoolFunc("remove-"+field, "admin: leave it with no "+field, func(text string) error {
			remove, err := strconv.ParseBool(text)
			if remove {
				change.Remove = append(change.Remove, field)
			}
			return err
		})
		command.MarkFlagsMutuallyExclusive(field, "remove-"+field)
	}
}

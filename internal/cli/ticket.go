package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
)

func (a *app) ticketCommand() *cobra.Command {
	var (
		to       connection
		lifetime time.Duration
	)
	command := &cobra.Command{
		Use:   "ticket",
		Short: "Make a ticket, with which a web page can watch",
		Long: `Make a ticket, which stands in for the token as ?ticket= in the URL of a watch.
It sees what the token sees, can do nothing else, and dies with the token.`,
		Example: `  tidings ticket --lifetime 8h | jq -r .ticket`,
		Args:    arguments(),
		RunE: to.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			ticket, err := broker.NewTicket(ctx, lifetime)
			if err != nil {
				return err
			}
			return a.result(ticket, "%s (good until %s)", ticket.Ticket, ticket.Expires.Format(time.RFC3339))
		}),
	}
	command.Flags().Var(parsed(&lifetime, parseSpan), "lifetime", "let it open watches for this `DURATION`, at most 24h (default 1h)")
	to.addFlags(command.Flags())
	return command
}

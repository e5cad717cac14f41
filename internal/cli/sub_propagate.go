package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
)

const propagationAdvice = `That will follow once every site can be reached. "tidings link list" shows which cannot.`

func addPropagateFlag(command *cobra.Command, wait *time.Duration) {
	command.Flags().Var(parsed(wait, parseSpan), "propagate", "wait up to this `DURATION` for the filter to hold at every linked site, and fail if it does not")
}

// checkPropagated fails a command that was told to wait, so that a script does not go on too soon.
func checkPropagated(sub client.Subscription, wait time.Duration) error {
	if wait <= 0 || sub.Propagated {
		return nil
	}
	return advise(fmt.Errorf("%s is stored, but does not hold at every linked site after %s", sub.Name, wait), propagationAdvice)
}

// awaitPropagation is for a command that has made many subscriptions. They are waited for in turn, within one span.
func awaitPropagation(ctx context.Context, broker *client.Client, wait time.Duration, names ...string) error {
	if wait <= 0 {
		return nil
	}
	deadline := time.Now().Add(wait)
	for _, name := range names {
		sub, err := broker.AwaitPropagation(ctx, name, time.Until(deadline))
		if err == nil {
			err = checkPropagated(sub, wait)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

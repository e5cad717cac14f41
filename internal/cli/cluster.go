package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/prose"
)

// clusterCommands makes the commands under "cluster", which share its connection.
type clusterCommands struct {
	*app
	connection
}

func (a *app) clusterCommand() *cobra.Command {
	c := &clusterCommands{app: a}
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Show a cluster's members, and move spaces among them",
		Long: `Show a cluster's members, and move spaces among them while they serve. Any
member takes these commands, with the broker's own token. One that is
interrupted can be given again.`,
		Example: `  tidings cluster status
  tidings cluster drain b`,
	}
	c.addFlags(command.PersistentFlags())
	addSubcommands(command, c.status(), c.drain(), c.remove(), c.rebalance())
	return command
}

// onMember makes a command that is about one member.
func (c *clusterCommands) onMember(verb, short string, do func(ctx context.Context, broker *client.Client, node string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NODE", Short: short, Example: "  tidings cluster " + verb + " b",
		Args: arguments("NODE"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if err := checkName("a member", args[0]); err != nil {
				return err
			}
			return do(ctx, broker, args[0])
		}),
	}
}

func (c *clusterCommands) drain() *cobra.Command {
	var undo bool
	command := c.onMember("drain", "Move every space off a member, and give it no more", func(ctx context.Context, broker *client.Client, node string) error {
		if undo {
			return c.finish(broker.UndrainMember(ctx, node), `%s takes spaces again. "tidings cluster rebalance" moves some to it.`, node)
		}
		return c.finish(broker.DrainMember(ctx, node, c.tellProgress()), "%s holds no spaces, and is given none.", node)
	})
	command.Flags().BoolVar(&undo, "undo", false, "let the member take spaces again")
	return command
}

func (c *clusterCommands) remove() *cobra.Command {
	return c.onMember("remove", "Drain a member, live or dead, and take it out of the cluster", func(ctx context.Context, broker *client.Client, node string) error {
		return c.finish(broker.RemoveMember(ctx, node, c.tellProgress()), "Removed %s. Leave its address out of --peers when the others next start.", node)
	})
}

func (c *clusterCommands) rebalance() *cobra.Command {
	return &cobra.Command{
		Use: "rebalance", Short: "Spread the spaces and their leaders evenly", Example: "  tidings cluster rebalance",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			return c.finish(broker.Rebalance(ctx, c.tellProgress()), "Rebalanced.")
		}),
	}
}

func (c *clusterCommands) finish(err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return c.result(client.MoveProgress{Done: true}, format, args...)
}

// tellProgress returns a function that speaks when something has changed.
func (c *clusterCommands) tellProgress() func(client.MoveProgress) {
	var told client.MoveProgress
	return func(p client.MoveProgress) {
		if p == told {
			return
		}
		if told = p; p.WaitingFor != "" {
			c.note("%s left to move; waiting, as %s", prose.Counted(p.SpacesLeft, "space"), p.WaitingFor)
		} else {
			c.note("%s left to move", prose.Counted(p.SpacesLeft, "space"))
		}
	}
}

func (c *clusterCommands) status() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show the members, and each space's replicas, leader and lag", Example: "  tidings cluster status",
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			cluster, err := broker.Cluster(ctx)
			if err != nil {
				return err
			} else if !c.stdout.terminal {
				return c.printJSON(cluster)
			}
			if err := c.table(memberRows(cluster.Members)); err != nil {
				return err
			}
			c.stdout.printf("\n")
			return c.table(placementRows(cluster.Spaces))
		}),
	}
}

func memberRows(members []client.ClusterMember) [][]string {
	rows := [][]string{{"MEMBER", "STATE", "HOLDS", "LEADS", "DISK FREE"}}
	for _, m := range members {
		state, free := "down", "-"
		if m.Live {
			state = "live"
		}
		if m.Drained {
			state += ", drained"
		}
		if m.DiskBytes > 0 {
			free = fmt.Sprintf("%d%%", m.FreeBytes*100/m.DiskBytes)
		}
		rows = append(rows, []string{m.Name, state, strconv.Itoa(m.Holds), strconv.Itoa(m.Leads), free})
	}
	return rows
}

func placementRows(spaces []client.ClusterSpace) [][]string {
	rows := [][]string{{"SPACE", "LEADER", "LAG", "MEMBERS"}}
	for _, s := range spaces {
		var (
			members []string
			lag     uint64
		)
		for _, r := range s.Replicas {
			name := r.Member
			if lag = max(lag, r.Lag); !r.Live {
				name += " (down)"
			} else if r.Lag > 0 {
				name += " (behind)"
			}
			members = append(members, name)
		}
		where := cmp.Or(strings.Join(members, ", "), "none answers")
		if s.Moving {
			where += "; moving"
		}
		rows = append(rows, []string{s.Name, cmp.Or(s.Leader, "none"), strconv.FormatUint(lag, 10), where})
	}
	return rows
}

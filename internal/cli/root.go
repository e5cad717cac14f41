// Package cli is the tidings command.
//
// On a terminal its output is for people. Anywhere else, standard output holds
// only results, as JSON Lines, and everything else goes to standard error.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// version is set by the linker in a release:
//
//	-X github.com/tidings/tidings/internal/cli.version=1.2.3
var version string

// An app is one run of the command.
type app struct {
	stdin          *os.File
	stdout, stderr *screen
	// understood is set once the command line has been accepted.
	understood bool
}

// commands lists every command, in the order and the groups of the help.
func (a *app) commands() []commandGroup {
	return []commandGroup{
		{"Run a broker", []*cobra.Command{a.serveCommand(), a.demoCommand(), a.spaceCommand(), a.clusterCommand(), a.linkCommand(), a.backupCommand(), a.restoreCommand(), a.verifyCommand()}},
		{"Use a broker", []*cobra.Command{a.pubCommand(), a.watchCommand(), a.queryCommand(), a.subCommand(), a.pullCommand(), a.sourceCommand(), a.tokenCommand(), a.ticketCommand()}},
		{"Try filters, with no broker", []*cobra.Command{a.matchCommand(), a.explainCommand(), a.testCommand()}},
	}
}

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// Main runs the command line of this process, and returns its exit status. A
// command's context ends at the first interrupt or SIGTERM; a second one kills.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	// A closed pipe must be an error from Write, so that pull can hand back its lease.
	signal.Ignore(syscall.SIGPIPE)

	a := &app{stdin: os.Stdin, stdout: newScreen(os.Stdout), stderr: newScreen(os.Stderr)}
	return a.execute(ctx, os.Args[1:])
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	return a.finish(root.ExecuteContextC(ctx))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidings",
		Short: "A publish/subscribe broker that routes by content",
		Long: `Tidings is a publish/subscribe broker that routes by content. A publication is
a JSON object, and a filter selects publications, or patterns of them, by what
they hold. "tidings help language" sums filters up.

Every flag can also be set by a variable: --server is TIDINGS_SERVER.`,
		Example: `  tidings serve
  tidings watch '[city, eq, Toronto][severity, >, 2]'
  tidings pub '[class, accident] [city, Toronto] [severity, 3]'`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.understand,
	}
	root.SetVersionTemplate("tidings {{.Version}}\n")
	cobra.EnableCommandSorting = false
	for _, group := range a.commands() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Example: "  tidings version", Args: arguments(),
		Run: func(*cobra.Command, []string) { a.stdout.printf("tidings %s\n", buildVersion()) },
	})
	root.AddCommand(languageTopic())
	addCompletion(root)
	return root
}

// addCompletion adds cobra's own command, with examples like every other.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	cobra.CheckErr(err)
	examples := map[string]string{
		"bash":       "  source <(tidings completion bash)",
		"zsh":        "  source <(tidings completion zsh)",
		"fish":       "  tidings completion fish | source",
		"powershell": "  tidings completion powershell | Out-String | Invoke-Expression",
	}
	completion.Short, completion.Example = "Print the completion script for a shell", examples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

// understand fills in flags from the environment, and ends the part of the run
// in which any error is a mistake in the command.
func (a *app) understand(command *cobra.Command, _ []string) error {
	err := applyVariables(command)
	if err == nil {
		err = cmp.Or(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
	}
	a.understood = err == nil
	return err
}

// applyVariables sets each flag that was not given from its TIDINGS_* variable.
func applyVariables(command *cobra.Command) (err error) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		name := "TIDINGS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Name != "help" && err == nil {
			if err = command.Flags().Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

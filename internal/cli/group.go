package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// What is here is shared by the commands that manage things by name, such as "sub" and "link".

// addSubcommands makes a command that by itself prints its help.
func addSubcommands(command *cobra.Command, subcommands ...*cobra.Command) {
	command.SuggestionsMinimumDistance, command.Args = 2, onlySubcommands
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(subcommands...)
}

// onlySubcommands refuses any argument, and names the subcommand that was probably meant.
func onlySubcommands(command *cobra.Command, args []string) error {
	err := cobra.NoArgs(command, args)
	if err != nil && command.SuggestionsFor(args[0]) != nil {
		return fmt.Errorf("%w; did you mean %s?", err, command.SuggestionsFor(args[0])[0])
	}
	return err
}

// checkName refuses a name that in a URL would lead to another route. The broker judges the rest.
func checkName(of, name string) error {
	if strings.Trim(name, ".") == "" {
		return mistake("%q cannot be the name of %s", name, of)
	}
	return nil
}

// deleted tells a person of a deletion that succeeded. A script gets only the exit status.
func (a *app) deleted(name string, err error) error {
	if err == nil && a.stdout.terminal {
		a.stdout.printf("Deleted %s.\n", harmless(name))
	}
	return err
}

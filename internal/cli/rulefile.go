package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidings/tidings/internal/rulefile"
)

// parseRules checks a whole file of rules, and prints its filters' warnings. With
// no lookupEnv, it passes over each consumer.
func (a *app) parseRules(name, text string, lookupEnv func(string) (string, bool)) ([]rulefile.Rule, error) {
	options := rulefile.Options{LookupEnv: lookupEnv}
	readerFlags(new(inputFlags)).VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "rejects" { // a test writes no file
			options.ReaderOptions = append(options.ReaderOptions, flag.Name)
		}
	})
	rules, err := rulefile.Parse(text, options)
	if wrong, ok := errors.AsType[*rulefile.Error](err); ok && wrong.Line > 0 {
		return nil, mistake("%s, %w", name, err)
	} else if err != nil {
		return nil, mistake("%s: %w", name, err)
	}
	for i := range rules {
		for _, test := range rules[i].Tests {
			if _, err := readingOf(&test); err != nil {
				return nil, mistake("%s, %w", name, err)
			}
		}
	}
	warnings := fileWarnings{app: a, name: name}
	for i := range rules {
		for _, w := range rules[i].Pattern.Warnings {
			warnings.addOne(w, rules[i].LineOf(w))
		}
	}
	warnings.finish()
	return rules, nil
}

// readerFlags returns the flags with which "match" reads its input. A test's
// options are those, so the two cannot drift.
func readerFlags(into *inputFlags) *pflag.FlagSet {
	var command cobra.Command
	addInputFlags(&command, into)
	return command.Flags()
}

func readingOf(test *rulefile.Test) (reading inputFlags, err error) {
	if len(test.Reading) == 0 {
		return reading, nil
	}
	flags := readerFlags(&reading)
	for _, setting := range test.Reading {
		if err := flags.Lookup(setting.Name).Value.Set(setting.Value); err != nil {
			return reading, fmt.Errorf("line %d: %s: %w", setting.Line, setting.Name, err)
		}
	}
	return reading, nil
}

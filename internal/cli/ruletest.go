package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/rulefile"
)

func (a *app) testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test FILE...",
		Short: "Run the tests in a file of rules",
		Long: `Run the tests in a file of rules, and say why any fails. The exit status is then 1.

  subscriptions:
    - name: urgent
      filter: '[severity, >, 2]'
      tests:
        - {name: a crash, publications: [{severity: 3}], matches: 1}
        - {name: a quiet day, file: monday.csv, matches: 0}

A test's "file" is relative to the file of rules. A test may also have the
options of "tidings match", such as "close: true" or "format: syslog".`,
		Example: "  tidings test rules.yaml",
		Args: func(command *cobra.Command, args []string) error {
			return arguments("FILE")(command, args[:min(1, len(args))])
		},
		RunE: func(command *cobra.Command, paths []string) error {
			run := testRun{app: a}
			for _, path := range paths {
				if err := run.file(command.Context(), path); err != nil {
					return err
				}
			}
			return run.finish()
		},
	}
}

// A testRun is one run of "tidings test".
type testRun struct {
	*app
	tests, failed, untested int
}

// A testReport is what is printed of one test.
type testReport struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Rule     string   `json:"rule"`
	Test     string   `json:"test"`
	Passed   bool     `json:"passed"`
	Expected uint64   `json:"expected"`
	Matches  uint64   `json:"matches"`
	Reasons  []string `json:"reasons,omitempty"`
	// Error is why its publications could not be read.
	Error string `json:"error,omitempty"`
}

func (t *testRun) file(ctx context.Context, path string) error {
	from, text, err := t.readText(ctx, path)
	if err != nil {
		return err
	}
	rules, err := t.parseRules(from.name, text, nil)
	if err != nil {
		return err
	}
	for i := range rules {
		rule := &rules[i]
		if len(rule.Tests) == 0 {
			t.untested++
		}
		for _, test := range rule.Tests {
			result, err := t.run(ctx, filepath.Dir(path), rule, &test)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			report := testReport{
				File: from.name, Line: test.Line, Rule: rule.Name, Test: test.Name,
				Passed: result.Passed, Expected: test.Matches, Matches: result.Matches, Reasons: result.Reasons,
			}
			if err != nil {
				report.Error = err.Error()
			}
			// A reader that has gone must not turn a failure into status 0.
			if err := t.print(&report); err != nil && !isClosedPipe(err) {
				return err
			}
			for _, warning := range result.Warnings {
				t.warn("%s, %s: %s", rule.Name, test.Name, warning)
			}
		}
	}
	return nil
}

func (t *testRun) run(ctx context.Context, folder string, rule *rulefile.Rule, test *rulefile.Test) (result rulefile.Result, err error) {
	reading, err := readingOf(test)
	if err != nil {
		return result, err
	}
	from := argumentSource(ctx, test.Text)
	if from.name = fmt.Sprintf("the publications on line %d", test.Line); test.File != "" {
		path := filepath.FromSlash(test.File)
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if path == "-" { // it is a file's name here, and not standard input
			path = "./-"
		}
		if from, err = t.openSource(ctx, path); err != nil {
			return result, err
		}
	}
	defer from.close()
	if result, err = test.Run(rule.Pattern, t.publications(from, reading).Next, time.Now()); err != nil {
		return result, from.blame(err)
	}
	return result, nil
}

// print explains a failure on standard error too, where the results are JSON.
func (t *testRun) print(r *testReport) (err error) {
	t.tests++
	out := t.stdout
	if !out.terminal {
		out, err = t.stderr, t.printJSON(r)
	}
	title := harmless(r.Rule + ": " + r.Test)
	if r.Passed {
		if t.stdout.terminal {
			out.printf("%s    %s\n", out.paint(green, "ok"), title)
		}
		return err
	}
	t.failed++
	verdict := r.Error
	if verdict == "" {
		verdict = fmt.Sprintf("expected %s, and found %d", counted(r.Expected, "match"), r.Matches)
	}
	lines := append([]string{fmt.Sprintf("%s, line %d: %s", r.File, r.Line, verdict)}, r.Reasons...)
	out.printf("%s  %s\n      %s\n", out.paint(red, "FAIL"), title, harmlessLines(strings.Join(lines, "\n      ")))
	return err
}

func (t *testRun) finish() error {
	if t.untested > 0 {
		t.warn("there are no tests for %s", counted(t.untested, "rule"))
	}
	if t.failed > 0 {
		return fmt.Errorf("%d of %s failed", t.failed, counted(t.tests, "test"))
	}
	t.note("%s passed.", counted(t.tests, "test"))
	return nil
}

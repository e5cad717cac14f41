package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/rulefile"
)

const (
	// applyRequests are under way at once, and so share an fsync.
	applyRequests = 64
	// A file that has been cut short may still be valid. So to prune more than
	// this many, if they are most of the set, takes --force.
	freePrunes = 10
)

// An applying is one run of "tidings sub apply".
type applying struct {
	*app
	broker *client.Client
	// name is the file's, for messages.
	name string
	// namedAfterFile: the set has its default name, which a file in another folder may share.
	namedAfterFile bool

	file, set                   string
	prune, dryRun, adopt, force bool
	continuity                  client.Level
	wait                        string
	propagate                   time.Duration
}

// A step is what is to be done about one subscription.
type step struct {
	// rule is nil for one that is to be deleted.
	rule *rulefile.Rule
	// before is the subscription as the plan found it, and version is its latest.
	before  client.Subscription
	version uint32
	client.Effect
	// outside: it exists, is in no set, and stays so.
	outside bool
	done    bool
}

const deleted client.Outcome = "deleted"

func (s *subCommands) apply() *cobra.Command {
	p := &applying{app: s.app}
	command := &cobra.Command{
		Use:   "apply --file FILE",
		Short: "Make the broker agree with a file of rules",
		Long: `Create and change subscriptions so that they agree with a file of rules, and
print what differs. Changes are live, and what is unchanged keeps its version.
The broker checks every rule before any is changed.

  subscriptions:
    - name: urgent
      filter: '[severity, >, 2]'
      labels: {team: roads}
      consumer: {url: "${CHAT_URL}"}

The fields are those of the HTTP API. Inside "consumer", ${NAME} is taken from
the environment. What a file creates belongs to its set, and --prune deletes
nothing else.

` + levelHelp,
		Example: `  tidings sub apply --file rules.yaml --dry-run
  tidings sub apply --file rules.yaml --prune
  ./generate-rules | tidings sub apply --file - --set generated --prune`,
		Args:              arguments(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.run(func(ctx context.Context, broker *client.Client, _ []string) error {
			p.broker = broker
			return p.run(ctx)
		}),
	}
	flags := command.Flags()
	flags.StringVarP(&p.file, "file", "f", "", "the `FILE` of rules, in YAML; - is standard input")
	flags.BoolVar(&p.prune, "prune", false, "delete the set's subscriptions that are no longer in the file")
	flags.BoolVar(&p.dryRun, "dry-run", false, "check the file and print what differs, but change nothing")
	flags.StringVar(&p.set, "set", "", "the `NAME` of the set (default: the file's name, without its folder)")
	flags.BoolVar(&p.adopt, "adopt", false, "take into the set any of the file's subscriptions that were made otherwise")
	flags.BoolVar(&p.force, "force", false, fmt.Sprintf("let --prune delete most of the set, where that is more than %d, or all of it", freePrunes))
	flags.Var(parsed(&p.continuity, parseLevel), "continuity", "the `LEVEL` for these changes, in place of each policy's")
	flags.Var(parsed(&p.wait, parseWait), "wait", "the `DURATION` that an exactly-once change of consumer may wait (default 10s)")
	addPropagateFlag(command, &p.propagate)
	suggest(command, "continuity", levelNames...)
	cobra.CheckErr(command.MarkFlagRequired("file"))
	return command
}

func (p *applying) run(ctx context.Context) error {
	rules, err := p.read(ctx)
	if err != nil {
		return err
	}
	steps := make([]step, len(rules))
	for i := range rules {
		steps[i].rule = &rules[i]
	}
	var stale []step
	if err = eachStep(ctx, steps, p.plan); err == nil && p.prune {
		stale, err = p.planPrune(ctx, rules)
	}
	switch {
	case errors.Is(err, client.ErrUnreachable):
		return err
	case refusedAs(err, problem.ContinuityUnavailable):
		return advise(err, "Nothing was changed. --continuity asks for a weaker level for this run's changes.")
	case err != nil:
		return advise(err, "Nothing was changed.")
	}
	if !p.dryRun {
		// Deleting comes last, so that a rule that is renamed misses nothing.
		if err = eachStep(ctx, steps, p.put); err == nil {
			err = eachStep(ctx, stale, p.delete)
		}
	}
	printErr := p.report(slices.Concat(steps, stale))
	if err != nil {
		return advise(err, "The file is only partly applied. Run the command again to go on.")
	}
	if p.dryRun {
		return printErr
	}
	names := make([]string, len(rules))
	for i := range rules {
		names[i] = rules[i].Name
	}
	return cmp.Or(awaitPropagation(ctx, p.broker, p.propagate, names...), printErr)
}

// read returns the file's rules, and settles the name of the set.
func (p *applying) read(ctx context.Context) ([]rulefile.Rule, error) {
	from, text, err := p.readText(ctx, p.file)
	if err != nil {
		return nil, err
	}
	if p.name = from.name; p.set == "" && from.closer != nil && from.size >= 0 && p.file != "/dev/stdin" {
		p.set, p.namedAfterFile = filepath.Base(p.file), true
	}
	if p.set == "" && (p.prune || p.adopt) {
		return nil, mistake("%s has no name that could stand for its set; give one with --set", p.name)
	}
	return p.parseRules(p.name, text, os.LookupEnv)
}

// eachStep returns the error of the earliest step that fails. It lets those under
// way finish, so that it is known what was done.
func eachStep(ctx context.Context, steps []step, do func(context.Context, *step) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(applyRequests)
	errs := make([]error, len(steps))
	for i := 0; i < len(steps) && !failed.Load(); i++ {
		group.Go(func() error {
			if errs[i] = do(ctx, &steps[i]); errs[i] != nil {
				failed.Store(true)
			}
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
}

func (p *applying) send(ctx context.Context, s *step, o client.PutOptions) (client.Subscription, client.Effect, error) {
	definition := s.rule.Definition
	if !s.outside {
		definition.Set = p.set
	}
	o.RemoveSecret, o.Continuity, o.Wait = true, p.continuity, p.wait
	sub, effect, err := p.broker.Put(ctx, definition, o)
	if _, refused := errors.AsType[*client.Problem](err); refused {
		err = p.blame(s, err)
	}
	return sub, effect, err
}

func (p *applying) blame(s *step, err error) error {
	return fmt.Errorf("%s, line %d: %s: %w", p.name, s.rule.Line, s.rule.Name, err)
}

// plan has the broker check a rule and compare it, as only the broker knows the secrets.
func (p *applying) plan(ctx context.Context, s *step) (err error) {
	s.outside = false
	if s.before, s.Effect, err = p.send(ctx, s, client.PutOptions{DryRun: true}); err != nil {
		return err
	}
	switch s.version = s.before.Version; {
	case s.before.Set == p.set || p.adopt:
	case s.before.Set != "":
		return p.blame(s, fmt.Errorf("it belongs to the set %q; name that with --set, or move it to this one with --adopt", s.before.Set))
	default:
		s.outside = true
		if s.Changes = slices.DeleteFunc(s.Changes, func(field string) bool { return field == "set" }); len(s.Changes) == 0 {
			s.Outcome = client.Unchanged
		}
	}
	return nil
}

// put changes only the version that was planned for. If another has come, it plans again.
func (p *applying) put(ctx context.Context, s *step) error {
	const mostTries = 3
	for try := 1; s.Outcome != client.Unchanged; try++ {
		o := client.PutOptions{OnlyCreate: s.Outcome == client.Created}
		if !o.OnlyCreate {
			o.IfMatch = s.before.ETag()
		}
		sub, _, err := p.send(ctx, s, o)
		if s.version = sub.Version; !refusedAs(err, problem.VersionMismatch) || try == mostTries {
			s.done = err == nil
			return err
		}
		if err := p.plan(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (p *applying) planPrune(ctx context.Context, rules []rulefile.Rule) (stale []step, err error) {
	wanted, members := make(map[string]bool, len(rules)), 0
	for i := range rules {
		wanted[rules[i].Name] = true
	}
	for sub, err := range p.broker.SubscriptionsInSet(ctx, p.set) {
		if err != nil {
			return nil, err
		}
		if members++; !wanted[sub.Name] {
			stale = append(stale, step{before: sub, Effect: client.Effect{Outcome: deleted}})
		}
	}
	switch {
	case p.force:
		return stale, nil
	case p.namedAfterFile && len(rules) > 0 && len(stale) == members && members > 1: // one alone may just have been renamed
		err = fmt.Errorf("--prune would delete all %d subscriptions in the set %q, as %s has none of them; "+
			"if another file of that name made them, give this one a set of its own with --set, and otherwise add --force", members, p.set, p.name)
	case len(stale) > freePrunes && 2*len(stale) > members:
		err = fmt.Errorf("--prune would delete %d of the %d subscriptions in the set %q; if %s is whole, add --force", len(stale), members, p.set, p.name)
	default:
		return stale, nil
	}
	if !p.dryRun {
		return nil, err
	}
	p.warn("%v", err)
	return stale, nil
}

func (p *applying) delete(ctx context.Context, s *step) error {
	err := p.broker.Delete(ctx, s.before.Name)
	if s.done = err == nil || refusedAs(err, problem.NotFound); !s.done {
		return fmt.Errorf("delete %s: %w", s.before.Name, err)
	}
	return nil
}

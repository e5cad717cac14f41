package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

var levelNames = []string{string(client.AtLeastOnce), string(client.AtMostOnce), string(client.ExactlyOnce)}

// addDeliveryFlags adds the flags that create and update share.
func (a *app) addDeliveryFlags(command *cobra.Command, consumer *client.Consumer, policy *client.Policy) {
	flags := command.Flags()
	flags.StringVar(&consumer.Inbox, "inbox", "", "deliver to the inbox `NAME`, which subscriptions may share")
	flags.StringVar(&consumer.URL, "webhook", "", "deliver by posting to `URL`")
	flags.StringVar(&consumer.Secret, "secret", "", "webhook: sign each request with `SECRET` (whsec_...)")
	flags.Var(parsed(&consumer.Batch, parseCount), "batch", "webhook: post up to `N` notifications at once")
	flags.StringVar(&consumer.Format, "webhook-format", "", "webhook: the `FORMAT` of the body: json, cloudevents or data")
	flags.Var(parsed(&policy.MaxAttempts, parseCount), "max-attempts", "make a dead letter after `N` failed attempts; 0 is no limit")
	flags.StringVar(&policy.Expires, "expires", "", "delete the subscription at `T`: an instant, 24h from now, or never")
	flags.Var(parsed(&policy.MaxHolding, limit.ParseBytes), "max-holding", "let a pattern hold publications up to this `SIZE`, such as 64MiB; 0 leaves it to the broker")
	shape := addShapeFlags(command, consumer, policy)
	command.PreRunE = func(*cobra.Command, []string) error {
		if consumer.Inbox != "" && consumer.URL != "" {
			return mistake("give --inbox or --webhook, not both")
		}
		return shape.finish(command.Context(), a)
	}
	suggest(command, "webhook-format", "json", "cloudevents", "data")
	for _, property := range []struct {
		name  string
		level *client.Level
	}{{"filter", &policy.Continuity.Filter}, {"consumer", &policy.Continuity.Consumer}, {"policy", &policy.Continuity.Policy}} {
		flag := property.name + "-continuity"
		flags.Var(parsed(property.level, parseLevel), flag, "the `LEVEL` that later changes of "+property.name+" keep")
		suggest(command, flag, levelNames...)
	}
}

// addNoteFlags adds --description and --label.
func addNoteFlags(command *cobra.Command, description *string, labels *client.Labels) {
	command.Flags().StringVar(description, "description", "", "`TEXT` that says what the subscription is for")
	command.Flags().Var(parsed(labels, func(text string) (client.Labels, error) {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return *labels, errors.New("expected NAME=VALUE, such as team=security")
		}
		values := labels.Map()
		values[name] = value
		return client.NewLabels(values), subscription.CheckLabel(name, value)
	}), "label", "a label to copy into each notification, as `NAME=VALUE`; may be repeated")
}

const (
	never     = "never"
	levelHelp = "A LEVEL of continuity is at-least-once, at-most-once or exactly-once."
)

func (s *subCommands) create() *cobra.Command {
	var definition client.Definition
	var file string
	var level client.Level
	command := &cobra.Command{
		Use:   "create NAME FILTER",
		Short: "Create a subscription, or many from a file",
		Long: `Create a subscription. Its matches wait in the inbox of the same name, unless
--inbox, --webhook or --publish says otherwise.

With --file, create one for each line, all or none. A line is a name and a
filter, or a definition in JSON. The flags fill in what a line leaves out.

` + levelHelp,
		Example: `  tidings sub create urgent '[severity, >, 2]'
  tidings sub create audit '[class, eq, login]' --from earliest --inbox ops
  tidings sub create orders '[class, eq, order]' --webhook https://example.com/hook --max-attempts 5
  tidings sub create chat '[severity, >, 2]' --webhook "$CHAT_URL" --template '{"text": "Trouble in {{data.city}}"}'
  tidings sub create busy '[ip, eq, $IP] having count() > 1000 per $IP within 1m'
  tidings sub create --file subscriptions.txt --inbox ops`,
		Args:              arguments("[NAME]", "[FILTER]"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.run(func(ctx context.Context, broker *client.Client, args []string) error {
			if definition.Policy.Expires == never {
				definition.Policy.Expires = ""
			}
			levels := &definition.Policy.Continuity
			levels.Filter, levels.Consumer, levels.Policy = cmp.Or(levels.Filter, level), cmp.Or(levels.Consumer, level), cmp.Or(levels.Policy, level)
			switch {
			case file != "" && len(args) == 0:
				return s.createAll(ctx, broker, file, definition)
			case file != "" || len(args) < 2:
				return mistake("give a NAME and a FILTER, or else --file")
			}
			definition.Name, definition.Filter = args[0], args[1]
			return s.createOne(ctx, broker, definition)
		}),
	}
	command.Flags().StringVarP(&file, "file", "f", "", "create the subscriptions in `FILE`; - is standard input")
	addRangeFlags(command, &definition.From, &definition.Until, "now", "never")
	s.addDeliveryFlags(command, &definition.Consumer, &definition.Policy)
	addNoteFlags(command, &definition.Description, &definition.Labels)
	addOwnerFlags(command, &definition.Owner, &definition.Bound)
	addPropagateFlag(command, &definition.Propagate)
	command.Flags().Var(parsed(&level, parseLevel), "continuity", "the `LEVEL` that later changes of filter, consumer and policy all keep")
	suggest(command, "continuity", levelNames...)
	return command
}

func (s *subCommands) createOne(ctx context.Context, broker *client.Client, definition client.Definition) error {
	if _, err := s.acceptFilter(definition.Filter); err != nil {
		return err
	}
	created, err := broker.Create(ctx, definition)
	switch {
	case refusedAs(err, problem.AlreadyExists):
		return advise(err, "To change it, use \"tidings sub update %s\".", definition.Name)
	case err != nil:
		return err
	case created.Consumer.Publish:
		err = s.result(created, "Created %s. Its matches are published.", created.Name)
	case created.Consumer.URL != "":
		err = s.result(created, "Created %s. Its matches are posted to %s.", created.Name, created.Consumer.URL)
	default:
		err = s.result(created, "Created %s. Get its matches with \"tidings pull %s\".", created.Name, created.Consumer.Inbox)
	}
	return cmp.Or(checkPropagated(created, definition.Propagate), err)
}

func (s *subCommands) update() *cobra.Command {
	var change client.Change
	var command *cobra.Command
	command = s.named("update", "Change a live subscription, at an exact position", func(ctx context.Context, broker *client.Client, name string) error {
		if err := s.completeChange(&change, command.Flags().Changed); err != nil {
			return err
		}
		updated, err := broker.Update(ctx, name, change)
		if refusedAs(err, problem.ContinuityUnavailable) {
			return advise(err, "Nothing was changed. --continuity asks for a weaker level for this one change.")
		}
		if err != nil {
			return err
		}
		err = s.result(updated, "Updated %s. Version %d applies after position %d.", name, updated.Version, updated.Position)
		return cmp.Or(checkPropagated(updated, change.Propagate), err)
	})
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) == 2 {
			return errors.New("give the new filter with --filter")
		}
		return arguments("NAME")(command, args)
	}
	command.Long = `Change the filter, consumer, policy, description or labels of a live
subscription, whole or not at all. The reply gives a position: publications up
to it are judged by the old version, and later ones by the new. What is not
named stays as it is.

` + levelHelp
	command.Example = `  tidings sub update urgent --filter '[severity, >, 3]'
  tidings sub update urgent --inbox night-shift --continuity exactly-once --wait 30s
  tidings sub update urgent --label team=roads --remove-label draft
  tidings sub update urgent --expires never`
	flags := command.Flags()
	flags.StringVar(&change.Filter, "filter", "", "the new `FILTER`")
	s.addDeliveryFlags(command, &change.Consumer, &change.Policy)
	addNoteFlags(command, &change.Description, &change.Labels)
	addOwnerFlags(command, &change.Owner, &change.Bound)
	addRemoveOwnerFlags(command, &change)
	addPropagateFlag(command, &change.Propagate)
	flags.Var(parsed(&change.Remove, func(name string) ([]string, error) {
		return append(change.Remove, "labels."+name), subscription.CheckLabel(name, "")
	}), "remove-label", "remove the label `NAME`; may be repeated")
	flags.Var(parsed(&change.Remove, func(name string) ([]string, error) {
		return append(change.Remove, "consumer.headers."+name), nil
	}), "remove-header", "webhook: remove the header `NAME`; may be repeated")
	flags.Var(parsed(&change.Continuity, parseLevel), "continuity", "the `LEVEL` for this one change, in place of the policy's")
	flags.Var(parsed(&change.Wait, parseWait), "wait", "the `DURATION` that an exactly-once change of consumer may wait (default 10s)")
	suggest(command, "continuity", levelNames...)
	return command
}

func parseWait(text string) (string, error) {
	span, err := parseSpan(text)
	return span.String(), err
}

// completeChange checks a change, and has it remove what a flag sets to nothing.
func (a *app) completeChange(change *client.Change, given func(flag string) bool) error {
	if change.Policy.Expires == never {
		change.Policy.Expires = ""
	}
	for _, setting := range []struct {
		flag, field string
		empty       bool
	}{
		{"description", "description", change.Description == ""},
		{"secret", "consumer.secret", change.Consumer.Secret == ""},
		{"batch", "consumer.batch", change.Consumer.Batch == 0},
		{"publish", "consumer.publish", !change.Consumer.Publish},
		{"template", "consumer.template", change.Consumer.Template == ""},
		{"rate", "consumer.rate", change.Consumer.Rate == 0},
		{"secret-overlap", "consumer.secret_overlap", change.Consumer.SecretOverlap == ""},
		{"pause-after", "policy.pause_after", change.Policy.PauseAfter == ""},
		{"order-by", "policy.order_by", change.Policy.OrderBy == ""},
		{"unordered", "policy.ordered", change.Policy.Ordered == 0},
		// Either kind of order replaces the other.
		{"order-by", "policy.ordered", change.Policy.OrderBy != ""},
		{"unordered", "policy.order_by", change.Policy.Ordered == client.No},
		{"max-attempts", "policy.max_attempts", change.Policy.MaxAttempts == 0},
		{"max-holding", "policy.max_holding", change.Policy.MaxHolding == 0},
		{"expires", "policy.expires", change.Policy.Expires == ""},
	} {
		if given(setting.flag) && setting.empty {
			change.Remove = append(change.Remove, setting.field)
		}
	}
	if given("filter") {
		_, err := a.acceptFilter(change.Filter)
		return err
	}
	if change.Remove == nil && change.Consumer == (client.Consumer{}) && change.Policy == (client.Policy{}) &&
		change.Owner == "" && change.Bound == "" && change.Description == "" && change.Labels == (client.Labels{}) {
		return mistake("nothing to change; give --filter, --inbox, --webhook or another setting")
	}
	return nil
}

func refusedAs(err error, code problem.Code) bool {
	refusal, ok := errors.AsType[*client.Problem](err)
	return ok && refusal.Code == string(code)
}

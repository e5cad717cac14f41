package wsn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultUnrecognizedPolicy = "wsnt:UnrecognizedPolicyRequest"
	continuityPolicy        = "SubscriptionContinuityPolicy"
)

var levelNames = map[subscription.Level]string{
	subscription.AtLeastOnce: "AtLeastOnce", subscription.AtMostOnce: "AtMostOnce", subscription.ExactlyOnce: "ExactlyOnce",
}

// The properties that can change.
const (
	propertyConsumer = "wsnt:ConsumerReference"
	propertyFilter   = "wsnt:Filter"
	propertyPolicy   = "wsnt:SubscriptionPolicy"
)

var changeable = []string{propertyConsumer, propertyFilter, propertyPolicy}

// levelOf returns nil for a property that cannot change.
func levelOf(c *subscription.Continuity, property string) *subscription.Level {
	return map[string]*subscription.Level{propertyConsumer: &c.Consumer, propertyFilter: &c.Filter, propertyPolicy: &c.Policy}[property]
}

// inProposal reports whether a name is one of the continuity proposal's, which
// gives no namespace.
func inProposal(element *xmltree.Node, local string) bool {
	return element.Local == local && (element.Space == spaceTidings || element.Space == spaceBase || element.Space == "")
}

// setPolicy replaces what a wsnt:SubscriptionPolicy, which may be nil, can state.
func setPolicy(p *subscription.Policy, element *xmltree.Node) error {
	var unknown []xmltree.Name
	raw := false
	if element.Text() != "" {
		unknown = append(unknown, element.Name)
	}
	p.Continuity = subscription.Continuity{}
	for policy := range element.Elements() {
		switch {
		case policy.Is(spaceBase, "UseRaw"):
			raw = true
		case inProposal(policy, continuityPolicy):
			if err := addContinuity(&p.Continuity, policy); err != nil {
				return unsupported(policy.Name, "%s: %v", continuityPolicy, err)
			}
		default:
			unknown = append(unknown, policy.Name)
		}
	}
	if unknown != nil {
		return refuse(faultUnrecognizedPolicy, "a SubscriptionPolicy holds wsnt:UseRaw and {%s}%s, and no text or %.200s", spaceTidings, continuityPolicy, unknown[0]).
			with(namingAll("wsnt:UnrecognizedPolicy", unknown)...)
	}
	editDetails(p, func(d *details) { d.Raw = raw })
	return nil
}

func unsupported(policy xmltree.Name, format string, args ...any) *fault {
	return refuse(faultUnsupportedPolicy, format, args...).with(naming("wsnt:UnsupportedPolicy", policy))
}

func addContinuity(c *subscription.Continuity, policy *xmltree.Node) error {
	var properties, levels []string
	for part := range policy.Elements() {
		switch {
		case inProposal(part, "Continuity"):
			levels = append(levels, part.Text())
		case inProposal(part, "Property"):
			property, err := readProperty(part)
			if err != nil {
				return err
			}
			properties = append(properties, property)
		default:
			return fmt.Errorf("it holds Property and Continuity, not %.200s", part.Name)
		}
	}
	if len(levels) != 1 {
		return errors.New("it needs exactly one Continuity; repeat the policy for another level")
	}
	if properties == nil {
		properties = changeable
	}
	for level, name := range levelNames {
		if name == levels[0] {
			for _, property := range properties {
				*levelOf(c, property) |= level
			}
			return nil
		}
	}
	return fmt.Errorf("%.60q is not a level; use AtLeastOnce, AtMostOnce or ExactlyOnce", levels[0])
}

// readProperty takes a name without a prefix to be in wsnt, as all three are.
func readProperty(element *xmltree.Node) (string, error) {
	name, err := element.Resolve(element.Text())
	if err != nil {
		return "", err
	}
	if xmltree.IsName(element.Text()) {
		name.Space = spaceBase
	}
	property := written(name)
	if levelOf(new(subscription.Continuity), property) == nil {
		return "", fmt.Errorf("%.200s is not a property that can change; those are %s", property, strings.Join(changeable, ", "))
	}
	return property, nil
}

func continuityElement(level subscription.Level, properties []string) markup {
	var content markup
	for _, property := range properties {
		content += tag("tw:Property").Text(property)
	}
	return tag("tw:"+continuityPolicy).With(content, tag("tw:Continuity").Text(levelNames[level]))
}

// policyElement returns a subscription's wsnt:SubscriptionPolicy, if it has one.
func policyElement(p subscription.Policy) markup {
	var content markup
	if detailsOf(p).Raw {
		content = tag("wsnt:UseRaw").With()
	}
	for _, level := range subscription.Levels() {
		var properties []string
		for _, property := range changeable {
			if *levelOf(&p.Continuity, property) == level {
				properties = append(properties, property)
			}
		}
		if properties != nil {
			content += continuityElement(level, properties)
		}
	}
	if content == "" {
		return ""
	}
	return tag(propertyPolicy).With(content)
}

// unkeptContinuity rewords the broker's advice, since a SOAP request has no way
// to override the policy for one change.
func unkeptContinuity(p *problem.Error) *fault {
	reason, _, _ := strings.Cut(p.Detail, ". ")
	advice := "To start the new filter empty, first set the SubscriptionPolicy to AtMostOnce for wsnt:Filter"
	if p.InDoubt != [2]uint64{} {
		advice = "Try again when the old consumer answers, or first set the SubscriptionPolicy for wsnt:ConsumerReference " +
			"to AtLeastOnce (the new consumer gets them too) or AtMostOnce (it gets a gap notice)"
	}
	f := unsupported(xmltree.Name{Space: spaceTidings, Local: continuityPolicy}, "%s. %s", reason, advice)
	f.origin = p.Code
	return f
}

package wsn

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultReadOnly      = "rp:UnableToModifyResourceProperty"
	faultInvalidChange = "rp:InvalidModification"
)

// modifier returns the operation that takes components of these kinds.
func modifier(kinds ...string) func(*service, *request) (markup, error) {
	return func(s *service, q *request) (markup, error) {
		if q.target != atSubscription {
			current, err := s.propertiesOf(q)
			if err == nil {
				_, err = readChanges(q, kinds, current) // none of these can change
			}
			return "", err
		}
		_, err := s.broker.Update(q.Context(), q.name, broker.Change{WritesGuard: true, Edit: func(spec *subscription.Spec) error {
			changes, err := readChanges(q, kinds, subscriptionProperties(spec, 0, q.base))
			if err != nil {
				return err
			}
			return s.apply(q, spec, changes)
		}})
		return "", err
	}
}

// A change gives a property a value, or with nil deletes it.
type change struct {
	property string
	value    *xmltree.Node
}

// readChanges checks the components, in order, against the properties as each leaves them.
func readChanges(q *request, kinds []string, current properties) (changes []change, err error) {
	components := slices.Collect(q.body.Elements())
	if len(components) == 0 || len(components) > maxComponents {
		return nil, refuse(faultInvalidChange, "%s takes 1 to %d of rp:%s", q.body.Local, maxComponents, strings.Join(kinds, ", rp:"))
	}
	present := map[string]bool{}
	for property, value := range current {
		present[property] = value != ""
	}
	for _, component := range components {
		if component.Space != spaceProperties || !slices.Contains(kinds, component.Local) {
			return nil, refuse(faultInvalidChange, "%s takes rp:%s, not %.200s", q.body.Local, strings.Join(kinds, ", rp:"), component.Name)
		}
		c, err := readChange(component, current)
		if err != nil {
			return nil, err
		}
		if component.Local == "Insert" && present[c.property] {
			return nil, refuse(faultInvalidChange, "a subscription has one %s at most; use Update to replace it", c.property)
		}
		present[c.property], changes = c.value != nil, append(changes, c)
	}
	if !present[propertyConsumer] {
		return nil, refuse(faultInvalidChange, "a subscription cannot be without %s; use Update to replace it", propertyConsumer)
	}
	return changes, nil
}

func readChange(component *xmltree.Node, current properties) (c change, err error) {
	values := slices.Collect(component.Elements())
	switch {
	case component.Local == "Delete":
		c.property, err = current.resolve(component, component.Attr("", "ResourceProperty"))
	case len(values) == 0:
		err = refuse(faultInvalidChange, "%s needs a whole property element, such as wsnt:Filter", component.Local)
	default:
		c.value = values[0]
		c.property, err = current.find(c.value.Name)
	}
	switch {
	case err != nil:
		return c, err
	case !slices.Contains(changeable, c.property):
		return c, refuse(faultReadOnly, "%s is read-only; what can change is a subscription's %s, and its lifetime by Renew", c.property, strings.Join(changeable, ", "))
	case len(values) > 1:
		return c, refuse(faultInvalidChange, "%s takes one element here; for several properties, send SetResourceProperties with a component for each", component.Local)
	}
	return c, nil
}

func (s *service) apply(q *request, spec *subscription.Spec, changes []change) (err error) {
	adopt(&spec.Policy, q)
	regexpWorkLeft := access.MaxRegexpWork(q.Context())
	for _, c := range changes {
		switch {
		case c.property == propertyFilter:
			err = setFilter(spec, c.value, &regexpWorkLeft)
		case c.property == propertyPolicy:
			err = setPolicy(&spec.Policy, c.value)
		case c.value != nil: // a deleted consumer is replaced further on
			err = s.setConsumer(q, &spec.Consumer, c.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// changeFailure makes a fault one that a change of properties declares. Those
// of Subscribe become the cause of its general failure.
func changeFailure(f *fault, general string) *fault {
	restored := tag("rp:ResourcePropertyChangeFailure", "Restored", "true").With()
	if f.code == codeReceiver { // the change may have been committed all the same
		restored = tag("rp:ResourcePropertyChangeFailure").With()
	}
	switch f.name {
	case faultUnknownResource, faultInvalidProperty:
		return f
	case faultReadOnly, faultInvalidChange, general:
		return f.with(restored)
	}
	outer := &fault{code: f.code, name: general, description: f.description, origin: f.origin, retryAfter: f.retryAfter}
	if f.name != faultSubscribe && f.name != "" {
		outer.cause = f
	}
	return outer.with(restored)
}

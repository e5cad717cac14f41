package httpapi

import (
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// mergeNote applies description, labels or set.
func mergeNote(f field, spec *subscription.Spec) (err error) {
	spec.EditNotes(func(n *subscription.Notes) {
		switch f.name {
		case "description":
			n.Description, err = f.text()
		case "set":
			n.Set, err = f.text()
		case "labels":
			n.Labels, err = mergeLabels(f, n.Labels)
		}
	})
	return err
}

func mergeLabels(patch field, old subscription.Labels) (subscription.Labels, error) {
	if patch.null() {
		return "", nil
	}
	if patch.raw[0] != '{' {
		return "", patch.mustBe(`a JSON object, such as {"team":"security"}`)
	}
	values, seen := old.Map(), map[string]bool{}
	for m := range publication.Members(patch.raw) {
		label := field{patch.path(), keyOf(m), m.Value}
		if err := subscription.CheckLabel(label.name, ""); err != nil {
			return "", err
		}
		text, err := label.text()
		switch {
		case err != nil:
			return "", err
		case seen[label.name]:
			return "", invalid("the field %q appears twice", label.path())
		case len(seen) == 2*subscription.MaxLabels: // enough to remove them all, and add as many
			return "", invalid("a subscription has at most %d labels", subscription.MaxLabels)
		case label.null():
			delete(values, label.name)
		default:
			values[label.name] = text
		}
		seen[label.name] = true
	}
	return subscription.NewLabels(values)
}

package template

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
)

// Warnings describes the placeholders that no match of a filter can fill. With
// a nil filter, it takes any variable or aggregate to exist.
func (t *Template) Warnings(filter *language.Pattern) (warnings []string) {
	for _, p := range t.parts {
		if reason := whyEmpty(p.steps, filter); reason != "" {
			warnings = append(warnings, (&Error{p.place, p.character, reason}).Error())
		}
	}
	return warnings
}

// whyEmpty returns "" for steps that may lead to a value.
func whyEmpty(steps []string, filter *language.Pattern) string {
	switch root := steps[0]; {
	case !isNotificationName(root):
		return fmt.Sprintf(`a notification has no %.40q, so this is always empty; a publication's names come after "data."`, root)
	case filter == nil:
		return ""
	case root == "values" && filter.Having == nil:
		return `only a filter with "having" gives values, so this is always empty`
	case root == "values" && len(steps) > 1:
		var measures []string
		for _, m := range filter.Having.Measures {
			measures = append(measures, "'"+m.String()+"'")
		}
		if !slices.Contains(measures, "'"+steps[1]+"'") {
			return lacks("aggregate", steps[1], root, measures)
		}
	case root == "variables" && len(steps) > 1 && !slices.Contains(filter.Variables, steps[1]):
		return lacks("variable", steps[1], root, filter.Variables)
	}
	return ""
}

// lacks also lists the steps that may follow root.
func lacks(kind, name, root string, known []string) string {
	reason := fmt.Sprintf("the filter has no %s %.40q, so this is always empty", kind, name)
	if len(known) == 0 {
		return reason
	}
	return reason + "; it gives " + prose.Shorten(root+"."+strings.Join(known, ", "+root+"."), 200)
}

func isNotificationName(name string) bool {
	switch name {
	case "data", "subscription", "subscription_id", "kind", "seq", "version", "labels", "position", "time", "match_time",
		"publications", "variables", "values", "unheard", "attempt", "redrive_of", "replay", "test":
		return true
	}
	return false
}

package xpath

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// A function with one optional argument gets the context node in its absence.
type function struct {
	least, most int
	takesNodes  bool
	call        func(f focus, arguments []any) any
}

var functions = map[string]function{
	"last":     {0, 0, false, func(f focus, _ []any) any { return float64(f.size) }},
	"position": {0, 0, false, func(f focus, _ []any) any { return float64(f.position) }},
	"count":    {1, 1, true, func(_ focus, a []any) any { return float64(len(a[0].(nodeSet))) }},
	// Without a DTD, no element has an ID.
	"id":            {1, 1, false, func(focus, []any) any { return nodeSet(nil) }},
	"local-name":    ofName(func(a xmltree.Attr) string { return a.Local }),
	"namespace-uri": ofName(func(a xmltree.Attr) string { return a.Space }),
	"name":          ofName(func(a xmltree.Attr) string { return strings.TrimPrefix(a.Prefix+":"+a.Local, ":") }),

	"string":           ofText(0, 1, func(s []string) any { return s[0] }),
	"concat":           ofText(2, MaxBytes, func(s []string) any { return strings.Join(s, "") }),
	"starts-with":      ofText(2, 2, func(s []string) any { return strings.HasPrefix(s[0], s[1]) }),
	"contains":         ofText(2, 2, func(s []string) any { return strings.Contains(s[0], s[1]) }),
	"substring-before": ofText(2, 2, func(s []string) any { return s[0][:max(strings.Index(s[0], s[1]), 0)] }),
	"substring-after":  ofText(2, 2, substringAfter),
	"substring":        {2, 3, false, substring},
	"string-length":    ofText(0, 1, func(s []string) any { return float64(utf8.RuneCountInString(s[0])) }),
	"normalize-space":  ofText(0, 1, normalizeSpace),
	"translate":        ofText(3, 3, translate),

	"boolean": {1, 1, false, func(_ focus, a []any) any { return truth(a[0]) }},
	"not":     {1, 1, false, func(_ focus, a []any) any { return !truth(a[0]) }},
	"true":    {0, 0, false, func(focus, []any) any { return true }},
	"false":   {0, 0, false, func(focus, []any) any { return false }},
	"lang":    {1, 1, false, lang},

	"number":  {0, 1, false, func(f focus, a []any) any { return f.number(a[0]) }},
	"sum":     {1, 1, true, sum},
	"floor":   ofNumber(math.Floor),
	"ceiling": ofNumber(math.Ceil),
	"round":   ofNumber(round),
}

func ofName(part func(xmltree.Attr) string) function {
	return function{0, 1, true, func(f focus, a []any) any {
		if nodes := a[0].(nodeSet); len(nodes) > 0 {
			return f.paid(part(nodes[0].named()))
		}
		return ""
	}}
}

func ofText(least, most int, call func([]string) any) function {
	return function{least, most, false, func(f focus, a []any) any {
		texts := make([]string, len(a))
		for i := range a {
			texts[i] = f.text(a[i])
		}
		return call(texts)
	}}
}

func ofNumber(call func(float64) float64) function {
	return function{1, 1, false, func(f focus, a []any) any { return call(f.number(a[0])) }}
}

// round takes a half towards positive infinity.
func round(n float64) float64 {
	if n-math.Floor(n) == 0.5 {
		return math.Ceil(n)
	}
	return math.Round(n)
}

func sum(f focus, a []any) any {
	var total float64
	for _, n := range a[0].(nodeSet) {
		total += f.number(f.textOf(n))
	}
	return total
}

func substringAfter(s []string) any {
	_, after, _ := strings.Cut(s[0], s[1])
	return after
}

func substring(f focus, a []any) any {
	first, end := round(f.number(a[1])), math.Inf(1)
	if len(a) == 3 {
		end = first + round(f.number(a[2]))
	}
	var position float64
	return strings.Map(func(r rune) rune {
		if position++; position >= first && position < end {
			return r
		}
		return -1
	}, f.text(a[0]))
}

func normalizeSpace(s []string) any {
	return strings.Join(strings.FieldsFunc(s[0], func(r rune) bool { return r <= ' ' }), " ")
}

func translate(s []string) any {
	to, replacements := []rune(s[2]), map[rune]rune{}
	for i, r := range slices.Backward([]rune(s[1])) { // so that the first mention wins
		if replacements[r] = -1; i < len(to) {
			replacements[r] = to[i]
		}
	}
	return strings.Map(func(r rune) rune {
		if replacement, replaced := replacements[r]; replaced {
			return replacement
		}
		return r
	}, s[0])
}

func lang(f focus, a []any) any {
	var declared []node
	withSelf(ancestors)(f.run, f.node, func(element node) {
		attributes(f.run, element, func(n node) {
			if n.named().Name == (xmltree.Name{Space: xmltree.SpaceXML, Local: "lang"}) {
				declared = append(declared, n)
			}
		})
	})
	return declared != nil && strings.HasPrefix(strings.ToLower(f.textOf(declared[0]))+"-", strings.ToLower(f.text(a[0]))+"-")
}

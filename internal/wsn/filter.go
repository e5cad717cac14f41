package wsn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
	"github.com/tidings/tidings/internal/wsn/xpath"
)

const (
	faultInvalidFilter   = "wsnt:InvalidFilter"
	faultInvalidProducer = "wsnt:InvalidProducerPropertiesExpression"

	dialectXPath    = "http://www.w3.org/TR/1999/REC-xpath-19991116"
	dialectItems    = "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"
	dialectLanguage = "urn:tidings:filter"

	everything = "{[class, isPresent]} || {[class, isAbsent]}"
	nothing    = "[class, isPresent][class, isAbsent]"

	maxFilterBytes = 64 << 10
	// maxNamed bounds the names that one fault lists.
	maxNamed = 16
)

// A filter is a wsnt:Filter, all of whose parts must hold.
type filter struct {
	topics  []topic.Expression
	dialect topic.Dialect
	content []*xpath.Condition
	// producer holds the ProducerProperties.
	producer []*xpath.Condition
	// lead is in the subscription language, and is for the core to run. The
	// guard runs the others, which are plain.
	lead     string
	patterns []*language.Pattern
	// level is that of a stored filter, and 0 for a new one.
	level level.Level
	// regexpWorkLeft is shared by the filters of one request.
	regexpWorkLeft *int
}

// setFilter stores a wsnt:Filter, which may be nil, as the subscription's guard.
// The text beside it is as much of the filter as the core can run.
func setFilter(spec *subscription.Spec, element *xmltree.Node, regexpWorkLeft *int) error {
	spec.Filter.Text, spec.Filter.Guard = everything, guardAll
	f := &filter{regexpWorkLeft: regexpWorkLeft}
	if element != nil {
		if spec.Filter.Guard = string(element.Detach()); len(spec.Filter.Guard) > maxFilterBytes {
			return refuse(faultInvalidFilter, "with the namespace declarations in scope, the Filter is larger than the limit of %d bytes", maxFilterBytes).
				with(naming("wsnt:UnknownFilter", element.Name))
		}
		err := f.read(element)
		if err == nil {
			spec.Filter.Text, err = f.text()
		}
		if err != nil {
			return err
		}
	}
	editDetails(&spec.Policy, func(d *details) { d.Dialect = f.dialect })
	return nil
}

func (f *filter) read(element *xmltree.Node) (err error) {
	var unknown []xmltree.Name
	if element.Text() != "" {
		unknown = append(unknown, element.Name)
	}
	for part := range element.Elements() {
		switch written(part.Name) {
		case "wsnt:TopicExpression":
			err = f.readTopics(part)
		case "wsnt:MessageContent":
			if part.Attr("", "Dialect") == dialectLanguage {
				err = f.readPattern(part.Text())
			} else {
				f.content, err = f.appendCondition(f.content, part, faultInvalidContent)
			}
		case "wsnt:ProducerProperties":
			f.producer, err = f.appendCondition(f.producer, part, faultInvalidProducer)
		default:
			unknown = append(unknown, part.Name)
		}
		if err != nil {
			return err
		}
	}
	if unknown == nil {
		return nil
	}
	return refuse(faultInvalidFilter, "a Filter holds TopicExpression, MessageContent and ProducerProperties of %s, and no text or %.200s", spaceBase, unknown[0]).
		with(namingAll("wsnt:UnknownFilter", unknown)...)
}

func namingAll(element string, names []xmltree.Name) (all []markup) {
	for _, name := range names[:min(len(names), maxNamed)] {
		all = append(all, naming(element, name))
	}
	return all
}

func (f *filter) readTopics(element *xmltree.Node) error {
	dialect, err := dialectOf(element)
	if err != nil {
		return err
	}
	expression, err := parseTopics(element, dialect)
	f.topics, f.dialect = append(f.topics, expression), cmp.Or(f.dialect, dialect)
	return err
}

// dialectOf ignores what follows the URI, where some cameras put declarations.
func dialectOf(element *xmltree.Node) (topic.Dialect, error) {
	uri, _, _ := strings.Cut(element.Attr("", "Dialect"), " ")
	dialect := cmp.Or(topic.Dialect(uri), topic.Full)
	if !slices.Contains(topic.Dialects(), dialect) {
		return "", refuse("wsnt:TopicExpressionDialectUnknown", "the topic dialect %.200q is not known; use one of %v", uri, topic.Dialects())
	}
	return dialect, nil
}

func parseTopics(element *xmltree.Node, dialect topic.Dialect) (topic.Expression, error) {
	if element.HasElements() {
		return nil, refuse(faultInvalidTopic, "a topic expression is text, with no elements")
	}
	expression, err := topic.Parse(element.Text(), dialect, element.Lookup)
	if err != nil {
		return nil, refuse(faultInvalidTopic, "in the topic expression %.100q: %v", element.Text(), err)
	}
	return expression, nil
}

func (f *filter) appendCondition(conditions []*xpath.Condition, element *xmltree.Node, faultName string) ([]*xpath.Condition, error) {
	if dialect := element.Attr("", "Dialect"); dialect != "" && dialect != dialectXPath && dialect != dialectItems {
		return nil, refuse(faultName, "%s does not take the dialect %.200q; use %s or, in MessageContent, %s", element.Local, dialect, dialectXPath, dialectLanguage)
	}
	condition, err := xpath.Compile(element.Text(), element, cmp.Or(f.level, level.Latest))
	if err != nil {
		return nil, refuse(faultName, "in the XPath expression %.100q: %v", element.Text(), err)
	}
	return append(conditions, condition), nil
}

func (f *filter) readPattern(text string) error {
	pattern, err := language.ParseWithin(text, cmp.Or(f.level, level.Latest), *f.regexpWorkLeft)
	if err != nil {
		return refuse(faultInvalidContent, "%v", err)
	}
	*f.regexpWorkLeft -= pattern.RegexpCost.Work
	switch {
	case f.lead == "":
		f.lead = text
	case !pattern.Plain() || pattern.HasRange():
		return refuse(faultInvalidContent, "of several MessageContent in %s, only the first can be composite or historic", dialectLanguage)
	default:
		f.patterns = append(f.patterns, pattern)
	}
	return nil
}

func (f *filter) text() (string, error) {
	// The producer's properties never change, so they are tested here, once.
	for _, condition := range f.producer {
		holds, err := condition.Holds(producerDocument(), baseSteps)
		if err != nil {
			return "", refuse(faultInvalidProducer, "%v", err)
		}
		if !holds {
			return nothing, nil
		}
	}
	var outline []string
	if f.topics != nil {
		outline = f.topics[0].Filters()
	}
	switch {
	case len(outline) == 1:
		return narrowed(f.lead, outline[0]), nil
	case len(outline) == 0 || f.lead != "":
		return cmp.Or(f.lead, everything), nil
	default:
		return "{" + strings.Join(outline, "} || {") + "}", nil
	}
}

// narrowed adds a topic's predicates to every filter of a pattern, unless that
// passes a limit of the language; the guard tests the topic in any case.
func narrowed(text, predicates string) string {
	pattern, err := language.Parse(text)
	extra, extraErr := language.Parse(predicates)
	if err != nil || extraErr != nil {
		return cmp.Or(text, predicates)
	}
	for _, term := range pattern.Filters {
		term.Predicates = slices.Concat(term.Predicates, extra.Filters[0].Predicates)
	}
	if _, err := language.Parse(pattern.String()); err != nil {
		return text
	}
	return pattern.String()
}

// filterElement returns a subscription's wsnt:Filter, if it has one.
func filterElement(f subscription.Filter) markup {
	switch f.Guard {
	case guardAll:
		return ""
	case "", guardDirect:
		return tag("wsnt:Filter").With(tag("wsnt:MessageContent", "Dialect", dialectLanguage).Text(f.Text))
	default:
		return markup(f.Guard)
	}
}

package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// There are so few contents that the model can try them all.
const topics, sizes = 5, 4

type content struct{ topic, size int }

func allContents() (all []content) {
	for i := range topics * sizes {
		all = append(all, content{i / sizes, i % sizes})
	}
	return all
}

func (c content) json(id, padding int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"topic":"T%d","size":%d,"key":1,"padding":"%s"}`, id, c.topic, c.size, strings.Repeat("x", padding))
}

// A filter is text for the sites, and boxes for the model, which so needs none of their code to match.
type filter struct {
	text    string
	pattern *language.Pattern
	boxes   []box
}

// A box is one topic, or any if that is negative, and the sizes from least through most.
type box struct{ topic, least, most int }

func (b box) String() (text string) {
	if b.topic >= 0 {
		text = fmt.Sprintf("[topic, eq, T%d]", b.topic)
	}
	if b.least > 0 || b.topic < 0 {
		text += fmt.Sprintf("[size, >=, %d]", b.least)
	}
	if b.most < sizes-1 {
		text += fmt.Sprintf("[size, <, %d]", b.most+1)
	}
	return text
}

func (f *filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

func (f *filter) selects(c content) bool {
	return slices.ContainsFunc(f.boxes, func(b box) bool {
		return (b.topic < 0 || b.topic == c.topic) && b.least <= c.size && c.size <= b.most
	})
}

func (w *world) parse(text string, boxes ...box) *filter {
	p, err := language.ParseBound(text, level.Latest)
	w.must(err)
	return &filter{text, p, boxes}
}

func (w *world) anyOf(boxes ...box) *filter {
	terms := make([]string, len(boxes))
	for i, b := range boxes {
		terms[i] = "{" + b.String() + "}"
	}
	return w.parse(strings.Join(terms, " || "), boxes...)
}

func (w *world) randomContent() content { return content{w.rand.IntN(topics), w.rand.IntN(sizes)} }

func (w *world) randomBox() box {
	b := box{w.rand.IntN(topics), 0, sizes - 1}
	if w.chance(50) {
		b.least = w.rand.IntN(sizes)
		b.most = b.least + w.rand.IntN(sizes-b.least)
	}
	if w.chance(10) {
		b.topic = -1
	}
	return b
}

// randomFilter may return a sequence, which needs what either of its terms selects.
func (w *world) randomFilter() *filter {
	first, other := w.randomBox(), w.randomBox()
	switch w.rand.IntN(5) {
	case 0:
		return w.parse(fmt.Sprintf("{%v[key, eq, $K]} -> {%v[key, eq, $K]} within 1m", first, other), first, other)
	case 1:
		return w.anyOf(first, other)
	}
	return w.anyOf(first)
}

// randomBound returns a filter that selects most contents, or more often nil.
func (w *world) randomBound() *filter {
	if w.chance(80) {
		return nil
	}
	return w.anyOf(box{-1, w.rand.IntN(2), 1 + w.rand.IntN(sizes-1)}, w.randomBox())
}

type subscription struct {
	site     *site
	versions []*version
}

type version struct {
	*filter
	widening uint64
	// propagated says that the site has shown it so. That speaks for the links that were up at asOf.
	propagated bool
	asOf       int64
}

func (sub *subscription) current() *version { return sub.versions[len(sub.versions)-1] }

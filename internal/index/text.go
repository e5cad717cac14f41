package index

import (
	"net/netip"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

// This file takes a string of the publication to the views of its attributes.

const (
	foldedViews = 1<<foldedView | 1<<foldedLiteralView
	// textViews are all that read text.
	textViews = (1<<viewCount - 1) &^ (1<<numberView | 1<<presentView | 1<<nullView)
)

// soughtString scans a string that is only a haystack. It returns 0 if that is too long for the short cut.
func (e *event) soughtString(n *name, i int) int {
	frame, end := e.decode(e.unmetered(i), i, n.soughtCase)
	if end > 0 {
		e.marks[n.soughtMark].seen = e.number
		e.addHaystack(n.sought, frame)
	}
	return end
}

// string scans a string called n.
func (e *event) string(n *name, i int) (end int) {
	for _, a := range n.feeds {
		views := a.views & textViews
		if e.hidden(a, n) {
			continue
		}
		var frame int
		if views&foldedViews != 0 {
			frame, end = e.decode(e.data, i, bytescan.ToUpper)
			e.feedFolded(a, frame)
			views &^= foldedViews
		}
		if views&(1<<literalView) != 0 {
			frame, end = e.decode(e.data, i, bytescan.AsItIs)
			e.feedFramed(a, views, frame)
		} else if views != 0 {
			end = nextQuote(e.padded, i+1) + 1
			text := between(e.padded, i+1, end-1)
			if !e.isPlain(i+1, end-1) {
				text, end = e.escapedString(i)
			}
			e.feedViews(a, views, text)
		}
	}
	if end == 0 {
		return e.skip(i)
	}
	return end
}

func (e *event) feedText(n *name, text string) {
	for _, a := range n.feeds {
		if !e.hidden(a, n) {
			e.feedViews(a, a.views&textViews, text)
		}
	}
}

// feedFramed is feedViews for the text of the last frame.
func (e *event) feedFramed(a *attribute, views uint16, frame int) {
	if views&(1<<literalView) != 0 {
		e.addHaystack(a.literals, frame)
	}
	if views &^= 1 << literalView; views != 0 {
		e.feedViews(a, views, e.unframed(frame))
	}
}

// feedViews gives text to some of the views that an attribute has.
func (e *event) feedViews(a *attribute, views uint16, text string) {
	if views&(1<<textView) != 0 {
		e.add(a.columns[textView], a.orderOf(text), 0, text)
	}
	if views&(1<<literalView) != 0 {
		e.addHaystack(a.literals, e.frame(text, appendAsItIs))
	}
	if views&foldedViews != 0 {
		e.feedFolded(a, e.frame(text, appendFolded))
	}
	if views&(1<<addressView) != 0 {
		if address, ok := parseAddress(text); ok {
			e.addAddress(a.columns[addressView], address)
		}
	}
	if views >= 1<<instantView {
		e.derive(a, publication.TextValue(text))
	}
}

func (e *event) feedFolded(a *attribute, frame int) {
	if column := a.columns[foldedView]; column != 0 {
		e.add(column, a.orderOf(e.unframed(frame)), 0, e.unframed(frame))
	}
	if a.foldedLiterals != nil {
		e.addHaystack(a.foldedLiterals, frame)
	}
}

func (e *event) addAddress(column uint32, address netip.Addr) {
	e.addDerived(column, appendAddress(e.text, address, address.BitLen()))
	if address.Is4In6() {
		e.addAddress(column, address.Unmap())
	}
}

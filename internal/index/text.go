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

// decode frames the string at an offset. It returns where the frame starts, and the offset after the
// string. That is 0 for one that is unusual, or long enough for its lowering to be metered.
func (e *event) decode(i int, c bytescan.Case) (frame, end int) {
	frame = len(e.text)
	return frame, bytescan.Frame(&e.text, e.data, i, c)
}

// escapedString reads a string that may have escapes.
func (e *event) escapedString(i int) (text string, end int) {
	if frame, end := e.decode(i, bytescan.AsItIs); end > 0 {
		return e.unframed(frame), end
	}
	end, _ = publication.SkipString(e.data, i)
	return e.keep(publication.AppendDecoded(e.text, e.data[i+1:end-1])), end
}

// soughtString scans a string that is only a haystack. It returns 0 if that is not one for the short cut.
func (e *event) soughtString(n *name, i int) int {
	frame, end := e.decode(i, n.soughtCase)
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
		if views&foldedViews != 0 {
			if frame, after := e.decode(i, bytescan.ToUpper); after > 0 {
				e.feedFolded(a, frame)
				views, end = views&^foldedViews, after
			}
		}
		if views&(1<<literalView) != 0 {
			if frame, after := e.decode(i, bytescan.AsItIs); after > 0 {
				e.feedFramed(a, views, frame)
				views, end = 0, after
			}
		}
		if views != 0 {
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
		e.add(a.columns[textView], textOrder(text), 0, text)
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
		e.add(column, textOrder(e.unframed(frame)), 0, e.unframed(frame))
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

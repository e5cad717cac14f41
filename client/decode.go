package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"time"
)

// A decoder reads notifications in one pass, without reflection and without
// copying publications, because it is on the path of every delivery. It finds
// where a publication ends but does not validate it: the broker has.
type decoder struct {
	text []byte
	at   int
	err  error

	// Neighbours mostly share their names and their log time.
	subscription, id, kind string
	timeText               []byte
	lastTime               time.Time
	spare                  []Publication
	labelsText             []byte
	lastLabels             Labels
	lastOrigin             Origin
	originTimeText         []byte
}

func (p *Pulled) decode(body []byte) error {
	*p = Pulled{}
	d := decoder{text: body}
	for more := d.open('{', '}'); more; more = d.next('}') {
		switch string(d.key()) {
		case "notifications":
			p.Notifications = make([]Notification, 0, bytes.Count(body, []byte(`"subscription_id"`)))
			for more := d.open('[', ']'); more; more = d.next(']') {
				p.Notifications = append(p.Notifications, Notification{})
				d.notification(&p.Notifications[len(p.Notifications)-1])
			}
		case "receipt":
			p.Receipt = d.string("")
		case "caught_up":
			p.CaughtUp = string(d.value()) == "true"
		case "subscriptions":
			p.Subscriptions = new(int(d.count()))
		default:
			d.value()
		}
	}
	return d.finish()
}

// one decodes text, which n then refers to.
func (d *decoder) one(text []byte, n *Notification) error {
	d.text, d.at, d.err = text, 0, nil
	*n = Notification{}
	d.notification(n)
	return d.finish()
}

func oneObject(text []byte) bool {
	d := decoder{text: text}
	return d.peek() == '{' && d.value() != nil && d.finish() == nil
}

func (d *decoder) notification(n *Notification) {
	d.peek()
	start := d.at
	for more := d.open('{', '}'); more; more = d.next('}') {
		switch key := d.key(); string(key) {
		case "subscription":
			d.subscription = d.string(d.subscription)
			n.Subscription = d.subscription
		case "subscription_id":
			d.id = d.string(d.id)
			n.SubscriptionID = d.id
		case "kind":
			d.kind = d.string(d.kind)
			n.Kind = Kind(d.kind)
		case "seq":
			n.Seq = d.count()
		case "version":
			n.Version = uint32(d.count())
		case "position":
			n.Position = d.count()
		case "time":
			n.Time = d.time()
		case "publications":
			n.Publications = d.publications()
		case "variables":
			n.Variables = d.value()
		case "attempt":
			n.Attempt = int(d.count())
		default:
			d.rareField(n, key)
		}
	}
	n.Raw = d.text[start:d.at:d.at]
}

func (d *decoder) rareField(n *Notification, key []byte) {
	switch string(key) {
	case "cursor":
		n.Cursor = d.string("")
	case "labels":
		n.Labels = d.labels()
	case "values":
		n.Values = d.value()
	case "unheard":
		for more := d.open('[', ']'); more; more = d.next(']') {
			n.Unheard = append(n.Unheard, d.string(""))
		}
	case "site":
		n.Site = d.string("")
	case "match_time":
		n.MatchTime = d.time()
	case "reason":
		n.Reason = d.string("")
	case "first_seq":
		n.FirstSeq = d.count()
	case "late":
		n.Late = d.count()
	case "unreadable":
		n.Unreadable = d.count()
	case "future":
		n.Future = d.count()
	case "first_position":
		n.FirstPosition = d.count()
	case "last_position":
		n.LastPosition = d.count()
	case "redrive_of":
		n.RedriveOf = d.count()
	case "replay":
		n.Replay = string(d.value()) == "true"
	case "test":
		n.Test = string(d.value()) == "true"
	case "error":
		n.Error = d.string("")
	case "done":
		n.Done = d.count()
	case "total":
		n.Total = d.count()
	default:
		d.value()
	}
}

// publications carves its result from a block that several notifications share.
func (d *decoder) publications() []Publication {
	if cap(d.spare) == 0 {
		d.spare = make([]Publication, 0, min(1+(len(d.text)-d.at)/512, 256))
	}
	list := d.spare
	for more := d.open('[', ']'); more; more = d.next(']') {
		var p Publication
		for more := d.open('{', '}'); more; more = d.next('}') {
			switch string(d.key()) {
			case "position":
				p.Position = d.count()
			case "time":
				p.Time = d.time()
			case "data":
				p.Data = d.value()
			case "origin":
				p.Origin = d.origin()
			default:
				d.value()
			}
		}
		list = append(list, p)
	}
	d.spare = list[len(list):]
	return list[:len(list):len(list)]
}

func (d *decoder) origin() *Origin {
	o := new(Origin)
	for more := d.open('{', '}'); more; more = d.next('}') {
		switch last := &d.lastOrigin; string(d.key()) {
		case "site":
			last.Site = d.string(last.Site)
			o.Site = last.Site
		case "position":
			o.Position = d.count()
		case "time":
			o.Time = d.timeAfter(&d.originTimeText, &last.Time)
		default:
			d.value()
		}
	}
	return o
}

// fail records the first mistake, and ends the input so that every loop stops.
func (d *decoder) fail(expected string) {
	if d.err == nil {
		d.err = fmt.Errorf("expected %s at byte %d", expected, d.at)
	}
	d.at = len(d.text)
}

func (d *decoder) finish() error {
	if d.peek(); d.at < len(d.text) {
		d.fail("the end")
	}
	return d.err
}

// peek skips white space and returns the next byte, or 0 at the end.
func (d *decoder) peek() byte {
	for ; d.at < len(d.text); d.at++ {
		if c := d.text[d.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (d *decoder) accept(c byte) bool {
	if d.peek() != c {
		return false
	}
	d.at++
	return true
}

func (d *decoder) expect(c byte) {
	if !d.accept(c) {
		d.fail(string(c))
	}
}

// open enters an object or array, and reports whether it has a first member.
func (d *decoder) open(opening, closing byte) bool {
	d.expect(opening)
	return d.err == nil && !d.accept(closing)
}

// next reports whether another member follows.
func (d *decoder) next(closing byte) bool {
	if d.accept(',') {
		return true
	}
	d.expect(closing)
	return false
}

func (d *decoder) key() []byte {
	quoted := d.quoted()
	if d.expect(':'); d.err != nil {
		return nil
	}
	return quoted[1 : len(quoted)-1]
}

// quoted returns the next string with its quotes.
func (d *decoder) quoted() []byte {
	d.expect('"')
	text, start := d.text, d.at-1
	for i := d.at; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			d.at = i + 1
			return text[start:d.at]
		}
	}
	d.fail("the end of a string")
	return nil
}

// value returns the next value of any type.
func (d *decoder) value() []byte {
	first := d.peek()
	start := d.at
	switch first {
	case '"':
		d.quoted()
	case '{', '[':
		d.skipNested()
	default:
		for d.at < len(d.text) && d.text[d.at] > ' ' && d.text[d.at] != ',' && d.text[d.at] != '}' && d.text[d.at] != ']' {
			d.at++
		}
	}
	if d.at == start {
		d.fail("a value")
	}
	return d.text[start:d.at:d.at]
}

func (d *decoder) skipNested() {
	text, depth := d.text, 0
	for i := d.at; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				d.at = i + 1
				return
			}
		}
	}
	d.fail("a closing bracket")
}

// string returns previous, and allocates nothing, if the text is the same.
func (d *decoder) string(previous string) string {
	quoted := d.quoted()
	if d.err != nil {
		return ""
	}
	inner := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(inner, '\\') >= 0 {
		var text string
		if json.Unmarshal(quoted, &text) != nil {
			d.fail("a string")
		}
		return text
	}
	if string(inner) == previous {
		return previous
	}
	return string(inner)
}

func (d *decoder) count() (n uint64) {
	for _, c := range d.value() {
		digit := uint64(c - '0')
		if digit > 9 || n > (math.MaxUint64-digit)/10 {
			d.fail("a whole number")
			return 0
		}
		n = n*10 + digit
	}
	return n
}

func (d *decoder) labels() Labels {
	if text := d.value(); !bytes.Equal(text, d.labelsText) {
		if d.labelsText, d.lastLabels = bytes.Clone(text), (Labels{}); d.lastLabels.UnmarshalJSON(text) != nil {
			d.fail("labels")
		}
	}
	return d.lastLabels
}

func (d *decoder) time() time.Time { return d.timeAfter(&d.timeText, &d.lastTime) }

// timeAfter parses nothing if the text is that of the last time.
func (d *decoder) timeAfter(lastText *[]byte, last *time.Time) time.Time {
	if quoted := d.quoted(); !bytes.Equal(quoted, *lastText) {
		if *lastText = quoted; last.UnmarshalJSON(quoted) != nil {
			d.fail("an instant")
		}
	}
	return *last
}

package feed

import (
	"errors"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// An Encoder writes the stored forms of one level.
type Encoder struct {
	Level level.Level
	// Refs is nil if publications are written in place.
	Refs *bodies.References
	// Err is set by a state that the level cannot express.
	Err error
}

// A Decoder reads what an Encoder of its level wrote.
type Decoder struct {
	Level level.Level
	Table *bodies.Table
}

// Write appends the stored form of p.
func (p Point) Write(w *codec.Writer) {
	w.Uint(p.Position)
	w.Int(p.Time)
}

// ReadPoint reads what Point.Write wrote.
func ReadPoint(r *codec.Reader) Point { return Point{r.Uint(), r.Int()} }

// Item appends an item.
func (e *Encoder) Item(it Item, w *codec.Writer) {
	if w.Bool(it.Notice != nil); it.Notice != nil {
		w.Int(it.Notice.Queued)
		it.Notice.Write(w, e.Refs)
		return
	}
	w.Uint(it.Position)
	w.Uint(uint64(it.Version))
	w.Uint(uint64(it.Size))
}

// Item reads an item.
func (d *Decoder) Item(r *codec.Reader) Item {
	if r.Bool() {
		return (&Notice{Queued: r.Int(), Notification: *notification.Read(r, d.Table)}).Item()
	}
	return Item{Position: r.Uint(), Version: uint32(r.Uint()), Size: uint32(r.Uint())}
}

// Letters appends dead letters.
func (e *Encoder) Letters(letters []*notification.Notification, w *codec.Writer) {
	codec.WriteList(w, letters, func(n *notification.Notification, w *codec.Writer) { n.Write(w, e.Refs) })
}

// Letters reads dead letters.
func (d *Decoder) Letters(r *codec.Reader) []*notification.Notification {
	return codec.ReadList(r, func(r *codec.Reader) *notification.Notification { return notification.Read(r, d.Table) })
}

// Settings appends settings.
func (e *Encoder) Settings(s Settings, w *codec.Writer) {
	w.Uint(uint64(s.Version))
	if s.Filter.Write(w); e.Level >= level.Isolation {
		w.Uint(uint64(s.Filter.Level))
		w.Int(s.MaxHolding)
	}
	if e.Level >= level.Rules {
		w.Uint(uint64(s.Filter.ScopeLevel))
		s.Filter.WriteBound(w)
	}
}

// Settings reads settings.
func (d *Decoder) Settings(r *codec.Reader) Settings {
	s := Settings{Version: uint32(r.Uint()), Filter: subscription.ReadFilter(r)}
	if d.Level >= level.Isolation {
		s.Filter.Level, s.MaxHolding = level.Read(r), r.Int()
	}
	if d.Level >= level.Rules {
		s.Filter.ScopeLevel = level.Read(r)
		s.Filter = s.Filter.WithBound(r)
	}
	return s
}

// Marks appends marks.
func (e *Encoder) Marks(marks []Mark, w *codec.Writer) {
	codec.WriteList(w, marks, func(m Mark, w *codec.Writer) {
		w.Uint(uint64(m.Kind))
		m.At.Write(w)
		e.Settings(m.Settings, w)
		w.Bool(m.Fresh)
		e.Letters(m.Letters, w)
		if w.Uint(m.Trimmed); e.Level >= level.Isolation {
			w.Int(m.CapBefore)
		}
	})
}

// Marks reads marks.
func (d *Decoder) Marks(r *codec.Reader) []Mark {
	return codec.ReadList(r, func(r *codec.Reader) Mark {
		m := Mark{
			Kind: MarkKind(r.Uint()), At: ReadPoint(r), Settings: d.Settings(r),
			Fresh: r.Bool(), Letters: d.Letters(r), Trimmed: r.Uint(),
		}
		if d.Level >= level.Isolation {
			m.CapBefore = r.Int()
		}
		return m
	})
}

// State appends what a feed's filter cannot give again: its counts and its
// engine. A feed that is nil, or not yet compiled, has none.
func (e *Encoder) State(f *Feed, w *codec.Writer) {
	compiled := f != nil && f.program != nil
	if w.Bool(compiled); !compiled {
		return
	}
	stats := f.Stats()
	w.Uint(stats.Late)
	w.Uint(stats.Unreadable)
	w.Uint(stats.Future)
	if w.Bool(f.engine != nil); f.engine != nil {
		w.Bytes(f.engine.AppendState(nil, e.Refs))
	}
	if e.Level >= level.Isolation {
		f.ending.Write(w)
	} else if f.ending.Time != 0 {
		e.Err = errors.New("a feed is halfway through its end, which this level cannot store")
	}
}

// State compiles a feed that has its range and its settings, and reads the rest.
// The caller has read the first value, which says that there is any.
func (d *Decoder) State(f *Feed, c *Config, r *codec.Reader) {
	r.Fail(f.Compile(c, nil))
	f.leftOut = engine.Stats{Late: r.Uint(), Unreadable: r.Uint(), Future: r.Uint()}
	if f.engine = nil; r.Bool() {
		var err error
		f.engine, err = engine.Restore(f.pattern, r.Bytes(), c.Pool, d.Table)
		f.leftOut = engine.Stats{}
		r.Fail(err)
	}
	if d.Level >= level.Isolation {
		f.ending = ReadPoint(r)
	}
}

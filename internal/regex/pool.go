package regex

import (
	"runtime"
	"sync"
	"weak"
)

// costly lets all the filters that have one costly expression share it.
var costly pool

// A pool finds expressions by their text, for as long as something else keeps them.
type pool struct{ bySource sync.Map }

func (p *pool) find(source string) *Expression {
	if found, ok := p.bySource.Load(source); ok {
		return found.(weak.Pointer[Expression]).Value()
	}
	return nil
}

func (p *pool) add(e *Expression) {
	pointer := weak.Make(e)
	p.bySource.Store(e.source, pointer)
	runtime.AddCleanup(e, func(source string) { p.bySource.CompareAndDelete(source, pointer) }, e.source)
}

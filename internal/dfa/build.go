package dfa

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// An automaton holds the states of one program that text has reached so far.
type automaton struct {
	table atomic.Pointer[table]
	alphabet
	// prefix starts every match, and is empty if that is no help.
	prefix string

	program *syntax.Prog
	// anchored says that a match must begin where the text does.
	anchored, seesLines, seesWords bool
	budget                         *Budget

	// building guards the rest, and all writes to the table.
	building sync.Mutex
	states   []state // in the order of their rows
	rows     map[state]uint32
	bytes    int
	// visited has a bit for each instruction. It and pending are working memory.
	visited []uint64
	pending []uint32
}

// A state is where the matches that are under way have come to.
type state struct {
	// threads are the numbers of their next instructions, ascending, in two bytes each.
	threads string
	// before stands for the last character, as far as assertions such as \b can tell it from others.
	before rune
}

const (
	// noCharacter is what package syntax takes for either end of the text.
	noCharacter    = -1
	lineBoundaries = syntax.EmptyBeginLine | syntax.EmptyEndLine
	wordBoundaries = syntax.EmptyWordBoundary | syntax.EmptyNoWordBoundary

	// These are generous, and cover the spare capacity of slices and maps. As MaxBytes has room
	// for few instructions, their numbers fit into two bytes.
	leastBytes       = int(unsafe.Sizeof(automaton{})) + 768
	instructionBytes = 112
	stateBytes       = 112
	runeBytes        = 5
	cellBytes        = 4
	firstRows        = 4
)

// newAutomaton returns nil if there is no room even to start.
func newAutomaton(program *syntax.Prog, budget *Budget) *automaton {
	a := &automaton{
		program: program, budget: budget, rows: map[state]uint32{}, visited: make([]uint64, len(program.Inst)/64+1),
		anchored:  program.StartCond()&syntax.EmptyBeginText != 0,
		seesLines: asserts(program, lineBoundaries), seesWords: asserts(program, wordBoundaries),
	}
	a.prefix, _ = program.Prefix()
	size := leastBytes + instructionBytes*len(program.Inst)
	if size > MaxBytes {
		return nil
	}
	sets, ok := setsOf(program)
	if !ok || !a.fill(sets) {
		return nil
	}
	for _, ranges := range sets {
		size += runeBytes * cap(ranges)
	}
	a.table.Store(new(table))
	if !a.take(size+runeBytes*len(a.starts)) || a.rowOf(state{before: noCharacter}) == noRoom {
		budget.giveBack(a.bytes)
		return nil
	}
	return a
}

func asserts(program *syntax.Prog, ops syntax.EmptyOp) bool {
	return slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool {
		return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&ops != 0
	})
}

func (a *automaton) take(bytes int) bool {
	if a.bytes+bytes > MaxBytes || !a.budget.take(bytes) {
		return false
	}
	a.bytes += bytes
	return true
}

// fillCell returns what a cell holds, and a table that has the row to which it leads.
func (a *automaton) fillCell(row uint32, class uint8) (uint32, table) {
	a.building.Lock()
	defer a.building.Unlock()
	at := row + uint32(class)
	next := (*a.table.Load())[at].Load()
	if next == unknown {
		next = a.step(a.states[int(row-firstRow)/len(a.examples)], a.examples[class])
		(*a.table.Load())[at].Store(next)
	}
	return next, *a.table.Load()
}

// step returns the cell for a character, or for the end of the text.
func (a *automaton) step(from state, r rune) uint32 {
	a.pending = append(a.pending[:0], uint32(a.program.Start))
	for threads := from.threads; threads != ""; threads = threads[2:] {
		a.pending = append(a.pending, uint32(threads[0])<<8|uint32(threads[1]))
	}
	onward, hasMatched := a.advance(syntax.EmptyOpContext(from.before, r), r)
	switch {
	case hasMatched:
		return matched
	case r == noCharacter || len(onward) == 0 && a.anchored:
		return failed
	case len(onward) == 0 && a.prefix != "":
		return idle
	}
	slices.Sort(onward)
	threads := make([]byte, 0, 2*len(onward))
	for _, pc := range slices.Compact(onward) {
		threads = binary.BigEndian.AppendUint16(threads, uint16(pc))
	}
	return a.rowOf(state{string(threads), a.standIn(r)})
}

// advance takes the pending threads up to a character, and returns those that get past it.
func (a *automaton) advance(holding syntax.EmptyOp, r rune) (onward []uint32, hasMatched bool) {
	clear(a.visited)
	for len(a.pending) > 0 {
		last := len(a.pending) - 1
		pc := a.pending[last]
		a.pending = a.pending[:last]
		if a.visited[pc/64]>>(pc%64)&1 != 0 {
			continue
		}
		a.visited[pc/64] |= 1 << (pc % 64)
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			a.pending = append(a.pending, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			a.pending = append(a.pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holding == 0 {
				a.pending = append(a.pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				onward = append(onward, inst.Out)
			}
		case syntax.InstFail:
		}
	}
	return onward, false
}

func (a *automaton) standIn(r rune) rune {
	switch {
	case a.seesLines && r == '\n':
		return '\n'
	case a.seesWords && syntax.IsWordChar(r):
		return 'a'
	}
	return ' '
}

// rowOf adds a state if it is new. It may return noRoom.
func (a *automaton) rowOf(s state) uint32 {
	if row, known := a.rows[s]; known {
		return row
	}
	width := len(a.examples)
	row := firstRow + width*len(a.states)
	if row+width > len(*a.table.Load()) && !a.grow() || !a.take(stateBytes+len(s.threads)) {
		return noRoom
	}
	a.states, a.rows[s] = append(a.states, s), uint32(row)
	return uint32(row)
}

func (a *automaton) grow() bool {
	old := *a.table.Load()
	size := firstRow + len(a.examples)*max(len(a.states)*3/2, firstRows)
	if !a.take(cellBytes * (size - len(old))) {
		return false
	}
	grown := make(table, size)
	for i := range old {
		grown[i].Store(old[i].Load())
	}
	a.table.Store(&grown)
	return true
}

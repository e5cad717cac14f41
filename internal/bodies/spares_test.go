package bodies

import (
	"bytes"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestSparesOverwriteOnlyWhatWasReturned(t *testing.T) {
	type kept struct {
		body  Body
		event publication.Event
	}
	var (
		spares Spares
		held   []kept
	)
	r, seen, reused := testkit.Rand(t), map[*byte]bool{}, 0
	for i := range 20_000 {
		if len(held) > r.IntN(200) {
			at := r.IntN(len(held))
			k := held[at]
			if data, origin := k.body.Split(); !bytes.Equal(data, k.event.Data) || !bytes.Equal(origin, k.event.Origin) {
				t.Fatalf("a body of %d and %d bytes has changed", len(k.event.Data), len(k.event.Origin))
			}
			spares.Return(k.body)
			held[at], held = held[len(held)-1], held[:len(held)-1]
			continue
		}
		size := []int{2, maxSpareSize - 2*sizeStep}[r.IntN(2)] + r.IntN(4*sizeStep)
		e := publication.Event{Data: bytes.Repeat([]byte{byte(i)}, size), Origin: bytes.Repeat([]byte{^byte(i)}, r.IntN(3))}
		body := spares.Copy(&e)
		if seen[&body.Bytes[0]] {
			reused++
		}
		seen[&body.Bytes[0]], held = true, append(held, kept{body, e})
	}
	if reused < len(seen) {
		t.Errorf("%d bodies were reused, and %d allocated", reused, len(seen))
	}
}

func TestSparesAreBounded(t *testing.T) {
	var (
		spares Spares
		all    []Body
	)
	for size := sizeStep; size <= 2*maxSpareSize; size += sizeStep {
		for range 2 * spareBytesEach / size {
			all = append(all, spares.Copy(&publication.Event{Data: make([]byte, size)}))
		}
	}
	for _, b := range all {
		spares.Return(b)
	}
	total := 0
	for steps, list := range spares.bySteps {
		total += len(list) * steps * sizeStep
	}
	if total < 1<<20 || total > 2<<20 {
		t.Errorf("the spares take %d bytes", total)
	}
}

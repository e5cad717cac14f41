package index

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/testkit"
)

// Few letters give chains, families and near misses, and so many literals a sharded table.
func TestHitsAreFollowedAlikeWithAndWithoutVectors(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	var literals []string
	sure, unsure := 0, 0
	for size := 8; size <= 2*maxTableSize; size *= 2 {
		for len(literals) < size {
			var b strings.Builder
			for range 2 + r.IntN(5<<r.IntN(5)) {
				b.WriteByte("abcde"[r.IntN(5)])
			}
			literals = append(literals, b.String())
			m.add(fmt.Sprintf("[%s,str-contains,%s]", oneOf(r, "s", "s", "s", "t"), b.String()))
		}
		for range 10 {
			text := func() (text string) {
				for range r.IntN(6) {
					whole := oneOf(r, literals...)
					text += oneOf(r, whole, whole, whole[1:], whole[:len(whole)-1])
				}
				return text
			}
			data := fmt.Sprintf(`{"s":"%s","t":"%s"}`, text(), text())
			m.check(data)
			e := &m.own.event
			e.read(&m.schema, []byte(data))
			for passes := e.passes; len(passes) > 0; {
				var hits []bytescan.Hit
				hits, passes = e.sifter.Sift(e.text, passes)
				want := m.schema.literals.keepLikelyPlainly(slices.Clone(hits), e.text)
				if got := e.keepLikely(hits); !slices.Equal(got, want) {
					t.Fatalf("%s among %d literals: %v, want %v", data, size, got, want)
				}
				count := len(want)
				unsure += len(slices.DeleteFunc(want, func(h bytescan.Hit) bool { return h.At == sureHit }))
				sure += count
			}
		}
	}
	isSharded := func(t *tier) bool { return t != nil && t.anchors.size == sharded }
	if sure -= unsure; sure == 0 || unsure == 0 || !slices.ContainsFunc(m.schema.literals.tiers, isSharded) {
		t.Errorf("%d sure hits and %d others, or no table was sharded", sure, unsure)
	}
}

func TestALiteralIsNotFoundAcrossValuesOrInAnotherName(t *testing.T) {
	m := newModel(t)
	for i := range 20 {
		m.add(fmt.Sprintf("[s,str-contains,'left%dright']", i))
		m.add(fmt.Sprintf("[t,str-contains,'other%dtext']", i))
		m.add(fmt.Sprintf("[u,str-contains,'guard-%d'][s,str-contains,('late%[1]d','later-literal')]", i))
	}
	for _, data := range []string{
		`{"s":["left1ri","ght"],"t":"left1right"}`, `{"s":"other1text","t":"right"}`, `{"s":"left1righ","t":"t"}`,
		`{"s":"","t":"late1 later-literal","u":"guard-1"}`, `{"u":"guard-1","s":["lat","e1"]}`,
	} {
		if m.check(data) != 0 {
			t.Errorf("%s matched", data)
		}
	}
}

// A literal leads straight to its record only while no other filter is under it.
func TestFiltersComeAndGoUnderOneLiteral(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	for i := range 20 {
		m.add(fmt.Sprintf("[s,str-contains,'bystander%d']", i))
	}
	m.add("[s,str-contains,second-literal]") // stays an entry, beside the branch that the others take
	bystanders, matches := len(m.held), 0
	for _, size := range []int{1, 2, 1, 0, 200, 1, 3, 0} {
		for len(m.held) != bystanders+size {
			if len(m.held) > bystanders+size {
				m.remove(bystanders + r.IntN(len(m.held)-bystanders))
			} else {
				m.add(oneOf(r, "[s,str-contains,shared-literal]", "[s,str-contains,(shared-literal,second-literal)]") + fmt.Sprintf("[n,eq,%d]", r.IntN(9)))
			}
			for n := range 9 {
				matches += m.check(fmt.Sprintf(`{"s":"%s","n":%d}`, oneOf(r, "shared-literal", "second-literal shared-literal", "second-literal"), n))
			}
		}
	}
	if matches == 0 {
		t.Error("nothing ever matched")
	}
}

package diagnose

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/offline"
	"github.com/tidings/tidings/internal/publication"
)

const testNow = int64(1_800_000_000e9)

func parse(t *testing.T, text string) *language.Pattern {
	t.Helper()
	p, err := language.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

func rowsOf(lines string) [][]byte {
	return bytes.Split([]byte(strings.TrimSpace(lines)), []byte("\n"))
}

// match runs a pattern as "tidings match" does.
func match(p *language.Pattern, rows [][]byte) (matches int, s *Sample) {
	m, s := offline.New(testNow), NewSample(p, Run{Now: testNow})
	m.Observe(s.Keep)
	m.Add(p)
	emit := func(out *offline.Match) {
		if out.Gap == "" {
			matches++
		}
	}
	for _, row := range rows {
		m.Offer(row, emit)
		s.Add(row, matches > 0)
	}
	m.Finish(emit)
	return matches, s
}

const logins = `
{"ts":1772442000,"t":"fail","ip":"a","p":100,"u":"x","id":7}
{"ts":1772442010,"t":"fail","ip":"b","p":101,"u":"x"}
{"ts":1772442020,"t":"fail","ip":"a","p":104,"u":"y"}
{"ts":1772442030,"t":"mfa","ip":"a","p":90,"u":"y","id":"7","to":["h"]}
{"ts":1772442040,"t":"fail","ip":"a","p":90,"u":"z","to":"h"}
{"ts":1772442050,"t":"fail","ip":"a","p":90,"u":"z"}
{"ts":1772442061,"t":"fail","ip":"a","p":91,"u":"z"}
{"ts":1772442070,"t":"ok","ip":"a","p":90,"u":"Z","items":[{"sku":"A","n":1}],"log":"{\"status\":503}"}
{"ts":1772441990,"t":"boot"}`

// explain returns the findings and the warnings for publications in a file.
func explain(pattern *language.Pattern, publications [][]byte, run Run) []string {
	s := NewSample(pattern, run)
	for i, data := range publications {
		s.Add(data, false)
		s.Consider(publication.Event{Position: uint64(i + 1), Time: run.Now, Data: data})
	}
	return append(s.Findings(), s.Warnings()...)
}

func TestNearMisses(t *testing.T) {
	for pattern, want := range map[string]string{
		`[t,eq,fail][ip,eq,$I] * 5 within 60s by ts`:                   `got to 4 of 5, at positions 1, 3, 5 and 6 for $I = "a"`,
		`[t,eq,fail][ip,eq,$I] * 5 within 1m by ts per $I`:             `missed by 1s, at positions 1, 3, 5, 6 and 7 for $I = "a"; it matches with: within 1m1s`,
		`[t,eq,mfa] && [t,eq,ok] within 2s by ts`:                      `missed by 38s, at positions 4 and 8`,
		`[t,eq,nothing] || [t,eq,fail][u,eq,$U] * 4`:                   `got to 3 of 4, at positions 5, 6 and 7 for $U = "z"`,
		`[t,eq,fail][ip,eq,$I] * 9 -> [t,eq,ok][u,eq,$I]`:              `got to 5 of 10 steps`,
		`[t,eq,ok] -> [t,eq,mfa]`:                                      `the order is wrong at positions 4 and 8`,
		`[t,eq,boot] -> [t,eq,ok] -> [t,eq,mfa]`:                       `the order is reversed at positions 4, 8 and 9`,
		`![t,eq,mfa][ip,eq,$I] -> [t,eq,ok][ip,eq,$I] within 5m by ts`: `at position 4 ruled out position 8 for $I = "a"`,
		`[t,eq,mfa] -> ![p,eq,91] -> [t,eq,ok]`:                        `!{[p, eq, 91]} at position 7 ruled out positions 4 and 8`,
		`[t,eq,mfa] -> ![t,eq,never] -> ![t,eq,ok] within 5m by ts`:    `!{[t, eq, ok]} at position 8 ruled out position 4`,
		`[t,eq,ok] -> ![t,eq,fail] within 5m by ts`:                    `position 8 was still open at the end; it matches at 2026-03-02T09:06:10Z`,
		`[ip,eq,$I][p,eq,$P] -> [ip,eq,$I][p,>=,$P*1.05]`:              `failed at positions 1 and 3: p is 104, and $P * 1.05 is 105`,
		`[t,eq,fail][u,eq,$U] && [t,eq,ok][u,eq,$U]`:                   `u is "Z", and $U is "z"`,
		`[t,eq,fail][id,eq,$X] -> [t,eq,mfa][id,eq,$X]`:                `positions 1 and 4 for $X = "7" would have been found; it matches with: [text(id), eq, $X]`,
		`[to,eq,$H] * 2`:                 `it matches with: [first(to), eq, $H]`,
		`[t,eq,boot] -> [t,eq,ok] by ts`: `it matches with: by ts late 1m20s`,
		`[t,eq,fail] * 2 by when`:        `did you mean ts?`,
		`[t,eq,fail] * 2 by u`:           `such as "x", are not instants`,
		`[ip,eq,$I][u,eq,$U] having distinct($U) >= 5 per $I within 1h by ts`: `nearest at position 8 for $I = "a", where distinct($U) is 4`,
		`[t,eq,fail][ip,eq,$I] having count() >= 5 per $I within 1m by ts`:    `it matches with: within 1m1s`,
		`[ip,eq,$I] having count() < 10 per $I within 1m by ts`:               `never stopped`,
		`[ip,eq,$I] having count() < 3 per $I within 1m by ts`:                `it turned false, and stayed so, at position 4`,
		`[p,eq,$P] having count() > 2 and $P > 2 * avg($P) within 1h by ts`:   `at position 3, where count() is 3, $P is 104 and 2 * avg($P) is 203.3`,
		`[p,eq,$P][id,>,$P] having count() > 0 within 1h`:                     `id is 7, and $P is 100`,
		`[t,eq,ok][p,>,95]`: `position 8 fails only [p, >, 95]`,
		`[t,eq,ok]{[items,has,{[sku,eq,A][qty,>,1]}] || [json(log).stats,>,1]}`: `inside items, [qty, >, 1] never held`,
		`[t,eq,ok]{[u,eq,nobody] || [json(log).stats,>,1]}`:                     `did you mean json(log).status?`,
		`[t,eq,+/#]`:        `position 1 suits [t, topic-filter, '+/#']`,
		`[t,str-prefix,FA]`: `position 1 suits [lower(t), str-prefix, FA]`,
	} {
		p := parse(t, pattern)
		got := strings.Join(explain(p, rowsOf(logins), Run{Now: testNow}), "\n")
		if matches, _ := match(p, rowsOf(logins)); matches > 0 || !strings.Contains(got, want) {
			t.Errorf("%s has %d matches; want %s in:\n%s", pattern, matches, want, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	const rows = `
{"k":"a","n":5,"id":7,"zip":"007","code":"404"}
{"k":"b","n":"6","id":"7","zip":7,"code":200,"in":[{"q":"3"}]}
{"k":"c","n":"n/a","id":"8"}`
	for pattern, want := range map[string]string{
		`[n,>,1]`:                                       `such as "6" at position 2; to take them too, write number(n)`,
		`[n,>,1][id,>,1]`:                               `write number(id)`,
		`[code,neq,200]`:                                `write number(code)`,
		`[code,in,(404,500)]`:                           `write number(code)`,
		`[k,eq,b] not {[n,>,1]}`:                        `write number(n)`,
		`{[k,eq,z] || [in,has,{[q,<,9]}]}`:              `write number(q)`,
		`[n,eq,$N] having sum($N) > 1 within 1h`:        `write number(n)`,
		`[k,eq,a][n,eq,$N] -> [n,>,$N]`:                 `write number(n)`,
		`[id,eq,$X] * 2`:                                `7 in id at position 1 and "7" in id at position 2`,
		`[k,eq,a][id,eq,$X] -> ![id,eq,$X] -> [k,eq,c]`: `write text(id)`,
		`[zip,eq,$X] having distinct($X) > 1 within 1h`: `write number(zip)`,

		`[k,eq,a][n,>,1]`:                           ``,
		`[number(n),>,1]`:                           ``,
		`[n,>,1] || [number(n),>,1]`:                ``,
		`[k,isPresent]{[n,>,1] || [number(n),>,1]}`: ``,
		`[code,eq,200]`:                             ``,
		`[id,in,(7,'7')]`:                           ``,
		`[*,>,1]`:                                   ``,
		`[id,eq,$X]`:                                ``,
		`[text(id),eq,$X] * 2`:                      ``,
		`[k,eq,a][id,eq,$X] || [k,eq,b][id,eq,$X]`:  ``,
		`[k,eq,a][id,eq,$X] -> [k,eq,c][id,eq,$X]`:  ``,
		`[id,eq,$X] having count() > 1 within 1h`:   ``,
	} {
		_, s := match(parse(t, pattern), rowsOf(rows))
		if got := strings.Join(s.Warnings(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: want %q, got %q", pattern, want, got)
		}
	}
}

func TestAMissFarIntoALargeInput(t *testing.T) {
	var rows [][]byte
	for i := range stretchCount + 50_000 {
		rows = append(rows, fmt.Appendf(nil, `{"t":"noise","ts":%d}`, 1772442000+i))
	}
	for i := range 4 {
		rows[len(rows)-100+i] = fmt.Appendf(nil, `{"t":"fail","ip":"a","ts":%d}`, 1772442000+len(rows)-100+i)
	}
	for _, c := range []struct{ pattern, want, limit string }{
		{`[t,eq,fail][ip,eq,$I] * 5 within 1m by ts`, `4 of 5, at positions 249901, 249902, 249903 and 249904`, ""},
		{`![t,eq,noise] -> [t,eq,fail] within 1m by ts`, `ruled out position 249901`, "only from position"},
	} {
		_, s := match(parse(t, c.pattern), rows)
		got := strings.Join(s.Findings(), "\n")
		if !strings.Contains(got, c.want) || strings.Contains(got, "only from") != (c.limit != "") || !strings.Contains(s.Heading(), "sample") {
			t.Errorf("%s: %s\n%s", c.pattern, s.Heading(), got)
		}
		if len(s.spread.events) > SpreadCount || len(s.stretch.events) > stretchCount || s.spread.events[len(s.spread.events)-1].Position < stretchCount {
			t.Errorf("%s kept %d and %d", c.pattern, len(s.spread.events), len(s.stretch.events))
		}
	}
}

func TestTheSearchGivesUpAndSaysSo(t *testing.T) {
	r := replayer{events: make([]publication.Event, 500), work: 100}
	for i := range r.events {
		r.events[i] = publication.Event{Position: uint64(i + 1), Data: []byte(`{"a":1}`)}
	}
	if r.first(parse(t, `[a,eq,1] -> [a,eq,2]`)) != nil || !r.gaveUp || r.work < -10 {
		t.Errorf("gave up: %v, with %d left", r.gaveUp, r.work)
	}
}

func TestLinesAreSafeOnATerminal(t *testing.T) {
	rows := rowsOf(`{"use\u001br":"x","k":"\u001b[2J\u202e"}`)
	for _, pattern := range []string{`[user,eq,x]`, `[k,eq,2J]`, `[k,eq,$K] * 2`} {
		got := strings.Join(explain(parse(t, pattern), rows, Run{}), " ")
		if got == "" || strings.ContainsAny(got, "\x1b\u202e") || strings.Contains(got, "did you mean") {
			t.Errorf("%s: %q", pattern, got)
		}
	}
}

// BenchmarkAdd gives what the sample costs each publication of a large input that has matches.
func BenchmarkAdd(b *testing.B) {
	p, _ := language.Parse(`[n,>,1]`)
	s, row := NewSample(p, Run{}), []byte(`{"n":2,"text":"`+strings.Repeat("x", 200)+`"}`)
	for b.Loop() {
		s.Add(row, true)
	}
	s.Warnings()
}

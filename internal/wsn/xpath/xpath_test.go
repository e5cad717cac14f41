package xpath

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// The payload's neighbours must stay out of its sight.
const source = `<scope xmlns:x="urn:t" xmlns:y="urn:d" xmlns="urn:ignored"><before/>` +
	`<r xmlns="" xmlns:t="urn:t" xml:lang="en" id="7"><a>10</a><a>9</a><b>x<!--note-->y</b>` +
	`<c xmlns="urn:d"><d>1</d></c><t:e k="é1" t:k="2">2</t:e><div>4</div><ü-1/></r><after/></scope>`

var truths = []string{
	`/r`, `a`, `.`, `/`, `/r[b='xy']`, `/*/a`, `./a`, `..`, `self::r`, `not(r)`, `not(../..)`, `not(/a)`,
	`not(//before | //after | following::* | preceding::* | following-sibling::* | ancestor::*)`,
	`//x:e > 1`, `x:e/@k = 'é1'`, `x:e/@x:k = 2`, `count(x:e/@*) = 2`, `count(x:e/attribute :: k) = 1`, `@xml:lang = 'en'`, `@id = 7`,
	`not(//d)`, `not(//e)`, `//y:d = 1`, `count(//y:*) = 2`, `y:*[1]/y:d`, `count(//x:*[1]) = 1`, `count(//@x:*) = 1`, `ü-1`,
	`name(x:e) = 't:e'`, `local-name(y:c) = 'c'`, `name(y:c) = 'c'`, `namespace-uri(y:c) = 'urn:d'`, `local-name() = 'r'`,
	`a[1] > a[2]`, `'10' > '9'`, `a = 9 and a = 10 and a != 9`, `not(b > 1 or b <= 1)`, `a = true()`, `true() = 1`, `not(0)`, `not('')`, `'0'`,
	`div div 2 = 2`, `div*div = 16`, `* * 2 = 20`, `7 mod 4 = 3`, `1 - -1 = 2`, `a[1]-1 = 9`, `.5 + 1. = 1.5`, `not(0 div 0)`, `-a[2] < 0`,
	`sum(a) = 19`, `count(a | a | b) = 3`, `(//a)[last()] = 9`, `a[. > 9][last()] = 10`, `a[position() = 2] = 9`, `(b | a)[1] = 10`,
	`//a[. = 9]/../b and /r/a and b`, `//zzz or b`, `count(//a) = 2 and count(a) = 2`, `a[. = /r/a[2]] = 9`, `x:e/@k/../@x:k`, `a[/r/b] and b`,
	`b/text()[2] = 'y'`, `b/comment() = 'note'`, `count(b/node()) = 3`, `string(/) = '109xy124'`, `lang('en')`,
	`name(b/preceding-sibling::*[1]) = 'a'`, `count(//y:d/ancestor::*) = 2`, `count(b/following::*) = 5`,
	`concat(b, 1, '(') = 'xy1('`, `contains(b, "y")`, `starts-with(a, '1')`, `substring('12345', 1.5, 2.6) = '234'`,
	`string-length(x:e/@k) = 2`, `normalize-space(' a  b ') = 'a b'`, `translate(b, 'xy', 'X') = 'X'`, `round(2.5) = 3`, `number(' 3 ') = 3`,
	"boolean (\n//x:e [ @k ] )", `not(//zzz != 1)`, `count(b[not(a)]) = 1`, `string(a) = '10'`, `substring-after(b, 'x') = 'y'`,
	`//a[2] < a`, `//a > (//a)[2]`, `count(//*[//a[2] and y:d]) = 1`, `count(//y:*//node()) = 2`, `not(id('7')/a)`, `count(@id/following::a) = 2`,
	`string(1 div 0) = 'Infinity'`, `string(0 div 0) = 'NaN'`, `string(-0) = '0'`, `string(1000000 * 1000000) = '1000000000000'`, `round(-2.5) = -2`,
	`number('1e3') = 1000`, `number('0x10') != number('0x10')`, `substring-before(b, 'z') = ''`, `substring('abc', 0 div 0) = ''`, `not(lang('e'))`,
	`string(number('+5')) = 'NaN'`, `not(' +.5' > 0)`, `'+5' != 5`, `number('-5') = -5`, `number('1e+3') = 1000`,
}

func parts(t testing.TB) (scope, payload *xmltree.Node) {
	scope, err := xmltree.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return scope, scope.Child("", "r")
}

func TestConditions(t *testing.T) {
	scope, payload := parts(t)
	for _, truth := range truths {
		for text, want := range map[string]bool{truth: true, "not(" + truth + ")": false} {
			c, err := Compile(text, scope, level.Latest)
			if err != nil {
				t.Errorf("%s: %v", text, err)
			} else if got, err := c.Holds(payload, 10_000); got != want || err != nil {
				t.Errorf("%s: got %t, %v", text, got, err)
			}
		}
	}
}

func TestAFilterOfAnEarlierLevelStillReadsAPlusSign(t *testing.T) {
	scope, payload := parts(t)
	c, err := Compile(`number('+5') = 5`, scope, level.Isolation)
	if err != nil {
		t.Fatal(err)
	}
	if holds, err := c.Holds(payload, 100); !holds || err != nil {
		t.Errorf("got %t, %v", holds, err)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	scope, _ := parts(t)
	for _, text := range []string{
		``, `a b`, `a = 1 garbage`, `a) or (b`, `a, b`, `a[`, `a]`, `a[]`, `()`, `a >`, `a and`, `= 1`, `'open`, `1 2`, `a 'x'`, `a/`, `//`, `///a`,
		`a (b)`, `(a)(b)`, `a | `, `@`, `a!b`, `1e3`, `z:a`, `x:`, `x:1`, `$v`, `sideways::a`, `namespace::*`, `matches(a, 'b')`, `x:f(a)`,
		`count()`, `not(a, b)`, `concat(a,)`, `true(1)`, `a == 1`, `a && b`, `a || b`, `[a, eq, 1]`, `a; b`,
		`count(1)`, `1 | a`, `'a'/b`, `1[1]`, `a::`, `x: a`, `/ /a`, `processing-instruction()`,
		strings.Repeat("(", 100) + "1" + strings.Repeat(")", 100), strings.Repeat("a|", MaxBytes) + "a",
	} {
		if _, err := Compile(text, scope, level.Latest); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
}

func TestBudgetStopsAnExpensiveExpression(t *testing.T) {
	scope, payload := parts(t)
	c, err := Compile(strings.Repeat("ancestor::node()//*[", 20)+"zzz"+strings.Repeat("]", 20), scope, level.Latest)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Holds(payload, 100_000); !errors.Is(err, ErrBudget) {
		t.Errorf("got %v", err)
	}
	// A path from the root is walked once, however deep it is nested.
	c, _ = Compile(strings.Repeat("//*[", 20)+"zzz"+strings.Repeat("]", 20), scope, level.Latest)
	if holds, err := c.Holds(payload, 10_000); holds || err != nil {
		t.Errorf("got %t, %v", holds, err)
	}
}

// A smaller budget may withhold an answer, but never changes it.
func FuzzCondition(f *testing.F) {
	for _, truth := range truths {
		f.Add(truth)
	}
	scope, payload := parts(f)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Compile(text, scope, level.Latest)
		if err != nil {
			return
		}
		want, _ := c.Holds(payload, 50_000)
		for _, steps := range []int{0, 7, 40, 300} {
			if got, err := c.Holds(payload, steps); err == nil && got != want {
				t.Fatalf("%s is %t in %d steps, and %t in more", text, got, steps, want)
			}
		}
	})
}

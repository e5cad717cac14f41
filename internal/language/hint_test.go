package language

import (
	"strings"
	"testing"
)

// ruleMistakes goes on from mistakes.
var ruleMistakes = [][2]string{
	{"[cmd, ‸icontains, 'a]b']", "write [lower(cmd), str-contains, 'a]b']"},
	{"[cmd, ‸not ilike, (a*, b*)]", "write [lower(cmd), not like, (a*, b*)]"},
	{"[cmd, ‸startswith_ci, a]", "write [lower(cmd), str-prefix, a]"},
	{"[n, ‸between, 1, 5]", "[n, >=, 1][n, <=, 9]"},
	{"[n, ‸is not null]", `"isPresent"`},
	{"[‸status = 500]", "write [status, eq, 500]"},
	{"‸status>=500 AND host=a", "write [status, >=, 500]"},
	{`‸host="web*"`, `write [host, like, "web*"]`},
	{"‸name LIKE 'a%'", "write [name, like, 'a*']"},
	{"‸Image|endswith: '.exe'", "write [Image, str-suffix, '.exe']"},
	{"[a, >, ‸b]", "[b, eq, $X][name, >, $X]"},
	{"<A> ‸not [b, eq, 1]", "not {[b, eq, 1]}"},
	{"‸not not {<A>}", "needs braces"},
	{"<A> ‸AND <B>", `leave "and" out`},
	{"{<A> ‸or <B>}", `written "||"`},
	{"<A>{<B> ‸or <C>}", `written "||"`},
	{"<A> ‸then <B>", "->"},
	{"<A> ‸| stats count", "having count()"},
	{"<A> ‸group by user", "per $U"},
	{"<A> ‸where x > 1", "having"},
	{"<A> ‸count() > 1", "having count()"},
	{"<A> -> <B> ‸maxspan 5m", "within 5m"},
	{"<A>{<B> ‸&& <C>}", "side by side"},
	{"<A>{[b, eq, ‸$X] || <C>}", "out of the braces"},
	{"[a,eq,$X]{[b, eq, ‸$X + 1] || <C>}", "inside a group"},
	{"‸{[b, eq, $X] || <C>}<A>", "no variable"},
	{"<A> not {[‸_start_time, eq, -1d]}", "whole filter"},
	{"[a, like, ‸$X]", "cannot take a variable"},
	{"[a, like, (x, ‸$X)]", "variable"},
	{"[a, like, ‸*" + strings.Repeat("?", 1025) + "*]", "1 KiB"},
	{"[a, cidr, ‸(10.0.0.0/8)]", "write 10.0.0.0/8"},
	{"[a, cidr, (10.0.0.0/8, ‸x)]", "a network"},
	{"[‸substr(a, 1, 3), eq, x]", "extract(a, "},
	{"[‸coalesce(a, b), eq, x]", "the readings are"},
	{"[lower(a‸, b), eq, x]", "only a name"},
	{"[extract(a, ‸x+), eq, x]", "needs quotes"},
	{"[extract(a, ‸'('), eq, x]", "RE2"},
	{"[hour(t, ‸'Toronto'), >, 1]", "'America/Toronto'"},
	{"[hour(t, ‸'utc'), >, 1]", "UTC'"},
	{"[hour(t, ‸PST), >, 1]", "'America/Los_Angeles'"},
	{"[hour(t, ‸'Local'), >, 1]", "unknown time zone"},
	{"<A> by time(t, ‸'Asia/Tokio')", "'Asia/Tokyo'"},
	{"[a, >, ‸$X + 1]", "gets no value"},
	{"[a,eq,$X][b, >, $X * ‸qty]", "[qty, eq, $X]"},
	{"[a,eq,$X][b, >, ‸avg($X)]", "having avg"},
	{"!<A> -> <B> -> ‸!<C> within 1m", "cannot also end"},
	{"<C> -> {‸!<A> -> <B>} within 1m", `only "||"`},
	{"‸!<A> within 1m", "not {"},
	{"<A> ‸having count() > 1", "needs a window"},
	{"<A> ‸having count() > 1 within 1m once", `no "once"`},
	{"<A> * 2 ‸having count() > 1 within 1m", "one filter"},
	{"<A> having ‸count() within 1m", "count() > 100"},
	{"<A> having count(‸*) > 1 within 1m", "write count()"},
	{"<A> having sum(‸bytes) > 1 within 1m", "[bytes, eq, $X] having sum($X)"},
	{"<A> having ‸price > 1 within 1m", "[price, eq, $X]"},
	{"[u,eq,$U] having ‸dc($U) > 1 within 1m", `"distinct"`},
	{"<A> having count() > 1 per ‸ip within 1m", "[ip, eq, $X]"},
	{"<A> having count() > 1 ‸&& count() < 5 within 1m", `"and"`},
	{"<A> having 1 < count() ‸< 5 within 1m", "for a range"},
	{"<A> having count() > ‸1GB within 1m", "1e9"},
	{"<A> having " + strings.Repeat("(", MaxExpressionParts) + "‸(1", "limit of 128"},
	{"[a,eq,$A][b,eq,$B] having count() > 1 per $A within 1m quiet 1m per ‸$B", "leave $B out"},
	{"[h,eq,$H] -> !<B> within 1m by ts per ‸$H", "every filter"},
	{"[h,eq,$H] having count() > 1 within 1m by ts per ‸$H", "one clock"},
}

// In each text, ‸ marks where the one warning points.
var warnings = [][2]string{
	{"{<A> || <B>} ‸&& <C>", "write {<A> || <B>}<C>"},
	{"[a,eq,$X] ‸& [b,eq,$X] & <C>", "write [a, eq, $X][b, eq, $X]<C>"},
	{"[‸sum(bytes), >, 5]", "[bytes, eq, $X] having sum($X)"},
	{"[‸count(), >, 5]", "having count()"},
	{"[‸upper(a), eq, A]", "write lower(a)"},
	{"[text(‸strlen(a)), eq, 1]", "write length(a)"},
	{"[‸numbr(a), eq, 1]", "write number(a)"},
	{"[‸lower (a), eq, a]", "write lower(a)"},
	{"[lower(a)‸.b, eq, a]", "lower(user.name)"},
	{"[extract(a‸), eq, a]", "regular expression"},
	{"[‸Image|endswith, eq, .exe]", "[Image, str-suffix, "},
	{"[a, like, ‸%x%]", "write '*x*'"},
	{"[a, str-prefix, ‸('x')]", "write 'x'"},
	{"[a, eq, ‸$X+1]", "is text"},
	{"[lower(*), eq, ‸$X]", "never binds"},
	{"<A> by ‸ts desc", "write by ts, or by 'ts desc'"},
	{"<A> by ‸e.ts # when", "starts no comment"},
	{"[u,eq,$U] by ‸$U", "per $U"},
}

func TestWarnings(t *testing.T) {
	for _, c := range warnings {
		before, after, _ := strings.Cut(spell(c[0]), "‸")
		got := mustParse(t, before+after).Warnings
		if len(got) != 1 || got[0].Column != len([]rune(before))+1 || !strings.Contains(got[0].Message, spell(c[1])) {
			t.Errorf("%s: want %q, got %v", c[0], c[1], got)
		}
	}
	for _, text := range []string{
		"<A> && <B> within 1m", "[a,eq,$X] && [b,eq,$Y] && [c,>,$X + $Y]", "[weight(kg),>,1][Price (USD),>,1][time(s) taken,>,1]",
		"['sum(bytes)',>,1]", "<A> by 'Flight Date' # when", "<A> by ts\n# when", "<A> by time(t, 'UTC') # when", "[first(*),eq,$X]",
	} {
		if got := mustParse(t, spell(text)).Warnings; got != nil {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

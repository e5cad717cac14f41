package template

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

const sample = `{"user":"a\"b\n","n":1.50,"ok":true,"none":null,"tags":["x",{"y":"<"}],"a.b":1,"a":{"b":2},` +
	`"first name":"Al","markup":"\u003c!here> & co","again":"{{seq}}"}`

func matchOf(data string) *notification.Notification {
	return &notification.Notification{
		Subscription: "s", Kind: notification.Match, Seq: 7, Labels: `{"team":"ops"}`, Position: 2,
		Events:    []publication.Event{{Position: 1, Data: []byte(`{"user":"first"}`)}, {Position: 2, Data: []byte(data)}},
		Variables: []byte(`{"IP":"192.0.2.1"}`), Values: []byte(`{"sum($B)":12}`),
	}
}

var results = [][2]string{
	{` { "a" : [1.0, null, {}, [], ""] } `, `{"a":[1.0,null,{},[],""]}`},
	{`"{{data}}"`, sample},
	{`["{{data.user}}","{{ data.n }}","{{data.ok}}","{{data.tags}}","{{data.nothing.more}}"]`, `["a\"b\n",1.50,true,["x",{"y":"<"}],null]`},
	{`"{{data.user}}|{{data.n}}|{{data.none}}|{{data.nothing}}|{{data.a}}"`, `"a\"b\n|1.50|||{\"b\":2}"`},
	{`"{{seq}}{{seq}}"`, `"77"`},
	{`["{{variables.IP}}","{{values.'sum($B)'}}","{{labels.team}}","{{subscription}}"]`, `["192.0.2.1",12,"ops","s"]`},
	{`["{{data.a.b}}","{{data.a.'b'}}","{{data.'first name'}}","{{data.tags[1].y}}","{{data.tags.0}}","{{data.tags.2}}"]`, `[1,2,"Al","<","x",null]`},
	{`["{{publications[0].data.user}}","{{publications.1.position}}","{{publications[2]}}"]`, `["first",2,null]`},
	{`["{{data.markup | html}}","<b>{{data.tags|html}}","{{data.n | html}}"]`, `["&lt;!here&gt; &amp; co","<b>[\"x\",{\"y\":\"&lt;\"}]",1.50]`},
	{`["{{data.again}}","{{data.again}}!","{{'{{'}}seq}}"]`, `["{{seq}}","{{seq}}!","{{seq}}"]`},
	{`"{{match_time}}"`, `"1970-01-01T00:00:00Z"`},
}

func TestPlaceholdersAreFilledIn(t *testing.T) {
	for _, c := range results {
		parsed, err := Parse(c[0])
		if err != nil || parsed.Warnings(nil) != nil {
			t.Fatalf("%s: %v, or warnings", c[0], err)
		}
		if got, err := parsed.Append([]byte("x"), matchOf(sample), len(c[1])); string(got) != "x"+c[1] {
			t.Errorf("%s gave %s, %v; want %s", c[0], got[1:], err, c[1])
		}
		if got, err := parsed.Append([]byte("x"), matchOf(sample), len(c[1])-1); string(got) != "x" || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, with a byte too few, gave %s, %v", c[0], got, err)
		}
	}
}

func TestAMistakeHasItsPlace(t *testing.T) {
	for source, want := range map[string]string{
		`{"blocks":[1,{"text":"é {{data.x"}]}`: `template.blocks[1].text, character 3: this "{{" has no "}}"`,
		`{"a b":"{{}}"}`:                       `template["a b"], character 3: expected a name`,
		`"{{data.}}"`:                          `template, character 8: expected a name`,
		`"{{data | upper}}"`:                   `character 10: only html`,
		`"{{data.first name}}"`:                `character 14: expected "}}"`,
		`"{{data.'x}}"`:                        `character 8: this quote`,
		`"{{data[x]}}"`:                        `character 7: expected an index`,
		`{"{{seq}}":1}`:                        `a key cannot`,
		`{"a":1,"a":2}`:                        `character 8`,
		`1,"u":2`:                              `character 2: this is not JSON`,
		``:                                     `this is not JSON`,

		`"` + strings.Repeat("{{seq}}", 257) + `"`: `at most 256`,
		`"{{` + strings.Repeat("a.", 16) + `a}}"`:  `at most 16`,
		`"` + strings.Repeat("a", MaxBytes) + `"`:  `longer than`,
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %s", source, err, want)
		}
	}
}

func TestANameThatNoNotificationHasGetsAWarning(t *testing.T) {
	parsed, err := Parse(`{"text":"hi {{user}}"}`)
	if err != nil || len(parsed.Warnings(nil)) != 1 || !strings.HasPrefix(parsed.Warnings(nil)[0], "template.text, character 4") {
		t.Fatalf("got %+v, %v", parsed, err)
	}
}

func TestANameThatTheFilterLacksGetsAWarning(t *testing.T) {
	const plain, aggregate = "[a, eq, 1]", "[ip, eq, $IP][bytes, eq, $B] having sum($B) > count() per $IP within 1m"
	for _, c := range []struct{ filter, source, want string }{
		{aggregate, `"{{variables.IP}} {{variables}} {{values}} {{values.count()}} {{values.'sum($B)'}} {{data.x}}"`, ""},
		{plain, `"{{variables}}"`, ""},
		{plain, `{"a":"é {{variables.IP}}"}`, `template.a, character 3: the filter has no variable "IP", so this is always empty`},
		{aggregate, `"{{variables.$IP}}"`,
			`template, character 1: the filter has no variable "$IP", so this is always empty; it gives variables.IP, variables.B`},
		{aggregate, `"{{values.count}}"`,
			`template, character 1: the filter has no aggregate "count", so this is always empty; it gives values.'sum($B)', values.'count()'`},
		{plain, `"{{values.count()}}"`, `template, character 1: only a filter with "having" gives values, so this is always empty`},
	} {
		filter, err := language.Parse(c.filter)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := Parse(c.source)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(parsed.Warnings(filter), "\n"); got != c.want {
			t.Errorf("%s for %s:\n got %s\nwant %s", c.source, c.filter, got, c.want)
		}
	}
}

func FuzzResultIsJSON(f *testing.F) {
	for _, c := range results {
		f.Add(c[0], sample)
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		parsed, err := Parse(source)
		data, dataErr := publication.AppendJSON(nil, []byte(text))
		if err != nil || dataErr != nil {
			return
		}
		if got, err := parsed.Append(nil, matchOf(string(data)), 4096); err == nil && (!json.Valid(got) || len(got) > 4096) {
			t.Fatalf("got %s", got)
		}
	})
}

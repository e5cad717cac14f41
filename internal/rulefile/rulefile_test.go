package rulefile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

var options = Options{ReaderOptions: []string{"header-line"}, LookupEnv: func(name string) (string, bool) {
	value, set := map[string]string{"A": "hunter2: ${B}", "N": "5", "EMPTY": ""}[name]
	return value, set
}}

// oneRule ends on line 3.
const oneRule = "subscriptions:\n- name: r\n  filter: '[a, eq, 1]'\n"

func parseOne(t *testing.T, text string) Rule {
	t.Helper()
	rules, err := Parse(text, options)
	if err != nil || len(rules) != 1 {
		t.Fatalf("%s: got %d rules, and %v", text, len(rules), err)
	}
	return rules[0]
}

func TestAValueMeansWhatJSONWouldMakeOfIt(t *testing.T) {
	for written, want := range map[string]string{
		"no": `"no"`, "on": `"on"`, "True": `"True"`, "true": "true", "null": "null", "~": "null", "'1'": `"1"`, "!!str 1": `"1"`,
		"007": `"007"`, "0x1F": `"0x1F"`, "1_000": `"1_000"`, ".inf": `".inf"`, "+1": `"+1"`, "1e3": "1e3", "1.10": "1.10", "-0": "-0",
		"123456789012345678901234567890": "123456789012345678901234567890", "1.2.3": `"1.2.3"`,
		"2026-03-02": `"2026-03-02"`, "2026-03-02 09:00:01": `"2026-03-02 09:00:01"`, "12:30": `"12:30"`, `"${A}"`: `"${A}"`,
		"{z: 1, 007: [a, 2]}": `{"z":1,"007":["a",2]}`, "{<<: [{a: 1, b: 1}, {b: 2}], a: 3}": `{"a":3,"b":1}`,
	} {
		got := parseOne(t, oneRule+"  tests: [{matches: 0, publications: [{v: "+written+"}]}]").Tests[0].Text
		if got != `{"v":`+want+"}\n" {
			t.Errorf("%s became %s", written, got)
		}
	}
}

func TestFieldsAreThoseOfTheClient(t *testing.T) {
	got := parseOne(t, `---
x-shared: &shared
  policy: {max_attempts: 010, max_holding: 1KiB, expires: 2030-01-01, continuity: {filter: at-most-once}}
  description: overridden
subscriptions:
  - <<: *shared
    name: 007
    description: ${A}
    from: 1772442001
    filter: >
      [a, eq, '#1']
    labels: {a: no, b: 1e3, c: 1.10, d: null, e: "", f: "${A}"}
    consumer: {url: "x/${A}/$${A}/$A", batch: "${N}", secret: null}
`).Definition
	want := client.Definition{
		Name: "007", Description: "${A}", From: "1772442001", Filter: "[a, eq, '#1']",
		Labels:   client.NewLabels(map[string]string{"a": "no", "b": "1e3", "c": "1.10", "d": "null", "e": "", "f": "${A}"}),
		Consumer: client.Consumer{URL: "x/hunter2: ${B}/${A}/$A", Batch: 5},
		Policy:   client.Policy{MaxAttempts: 10, MaxHolding: 1024, Expires: "2030-01-01", Continuity: client.Continuity{Filter: client.AtMostOnce}},
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func bomb(use string) string {
	text := "x-0: &a0 {k: v}\n"
	for i := 1; i <= 30; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d {%s: [*a%d, *a%[3]d, *a%[3]d]}\n", i, use, i-1)
	}
	return text + oneRule + "  tests: [{matches: 0, publications: [*a30]}]"
}

func TestMistakesAreGivenTheirLines(t *testing.T) {
	const test = oneRule + "  tests:\n  - matches: 0\n    "
	for _, c := range [][2]string{
		{"", "it is empty"},
		{"subscriptions:", "line 1: a file of rules has a list"},
		{"- name: r", "line 1: a file of rules has a list"},
		{"subscription: []", `line 1: the field "subscription" is not known; did you mean "subscriptions"?`},
		{oneRule + "---\n" + oneRule, "line 4: a second document"},
		{oneRule + "  labels: {a: b\n", "this is not YAML"},
		{oneRule + "- name: r\n  filter: '[a, eq, 1]'", `line 4: the name "r" is given twice; the first is on line 2`},
		{oneRule + "- name: s", `line 4: the rule "s" needs a "filter"`},
		{oneRule + "- filter: '[a, eq, 1]'", `line 4: a rule needs a "name"`},
		{oneRule + "- name: ..", "line 4: \"..\" cannot be the name"},
		{oneRule + "- name: s\n  filter: |\n    [a, eq, 1]\n    [b, >]", "line 7: in the filter"},
		{oneRule + "- name: s\n  filter: [a, eq, 1]", "line 5: YAML takes a filter's brackets"},
		{oneRule + "- name: s\n  filter: [a, eq, 1][b, eq, 2]", "line 5: YAML takes a filter's brackets"},
		{oneRule + "  filter: '[a, eq, 2]'", `line 4: "filter" is given twice`},
		{oneRule + "- name: s\n  filter: >\n    [a, eq, 1] # one\n    [b, eq, 2]", `line 5: "filter: >" joins lines`},
		{oneRule + "  set: s", `line 4: the field "set" is not known`},
		{oneRule + "  from: yesterday", "line 4: \"yesterday\" is not a point"},
		{oneRule + "  policy: {max_attempt: 1}", `line 4: the field "policy.max_attempt" is not known; did you mean "max_attempts"?`},
		{oneRule + "  policy: {continuity: {filter: once}}", "line 4: \"once\" is not a continuity level"},
		{oneRule + "  labels: {a:b}", `line 4: the label "a:b" has no value`},
		{oneRule + "  labels: {a: [b]}", "line 4: a label's value must be text"},
		{oneRule + "  labels: {a b: c}", `line 4: "a b" cannot be the name of a label`},
		{oneRule + "  consumer: {later: x}", `line 4: the field "consumer.later" is not known`},
		{oneRule + "  consumer: {url: '${B}'}", "line 4: the environment variable B is not set"},
		{oneRule + "  consumer: {url: '${EMPTY}'}", "line 4: the environment variable EMPTY is empty"},
		{oneRule + "  consumer: {url: '${A:-x}'}", "line 4: write a variable as"},
		{oneRule + "  consumer: {url: ''}", `line 4: "consumer.url" must not be empty`},
		{oneRule + "  consumer: {batch: '${A}'}", `line 4: "consumer.batch" must be a whole number`},
		{oneRule + "  tests: [{file: f}]", `line 4: a test needs "matches"`},
		{test + "name: n", `line 5: a test has either`},
		{test + "header_lines: 2", `line 6: the field "header_lines" is not known; did you mean "header-line"?`},
		{test + "close: yes", `line 6: "close" must be true or false`},
		{test + "publications: [{a: 1, 'a': 2}]", `line 6: "a" is given twice`},
		{test + "publications: [{a: b, c}]", `line 6: "c" has no value`},
		{test + "publications: [{a: !!binary aGk=}]", `line 6: the tag "!!binary"`},
		{test + "publications: [line, a: b]", "line 6: the publications must be all"},
		{test + "publications: [&a {a: *a}]", "line 6: this is nested too deeply"},
		{test + "publications: [&a {<<: *a}]", "line 6: this is nested too deeply"},
		{bomb("k"), "its aliases make the file too large"},
		{bomb("<<"), "its aliases make the file too large"},
	} {
		if _, err := Parse(c[0], options); err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200s\ngot  %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestAFileOfRulesIsToldFromLines(t *testing.T) {
	for text, want := range map[string]bool{
		"subscriptions:\n- name: a": true, "subscriptions: []": true, "---": true, "x-chat: &chat {}": true, "rules:\n- name: a": true,
		`{"subscriptions":[]}`: true, "{\n \"subscriptions\": [": true,
		"[a, eq, 1]": false, "subscriptions [a, eq, 1]": false, "urgent: [a, eq, 1]": false, `{"name": "a"}`: false, "{[a, eq, 1]} * 2": false,
	} {
		if Opens(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(oneRule + "  consumer: &c {url: '${A}'}\n  labels: {a: b}\n  tests: [{matches: 1, publications: [{<<: *c, b: [1, ~]}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Parse(text, options)
		for _, rule := range rules {
			if err != nil || rule.Name == "" || rule.Pattern == nil {
				t.Errorf("got %+v, and %v", rule, err)
			}
		}
	})
}

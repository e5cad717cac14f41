package workload

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// The two spellings of one set of detection rules.
const (
	Detection       = "detection"
	DetectionRegexp = "detection-regexp"
)

// A ruleSet draws detection rules, and the Windows process events that they run
// on. Both take their words from one vocabulary, whose first words are far the
// most used, so most events satisfy a part of many rules.
type ruleSet struct {
	*rand.Rand
	words     []string
	inEvents  *rand.Zipf
	inRules   *rand.Zipf
	asRegexps bool
}

// A rule holds if one test of each of its choices does, and none of its exclusions.
type rule struct {
	choices    [][]textTest
	exclusions []textTest
}

// A textTest holds if one of its items does. All but "eq" ignore case.
type textTest struct {
	attr, op string
	items    []string
}

var folders = []string{
	`C:\Windows\System32\`, `C:\Windows\SysWOW64\`, `C:\Windows\Temp\`, `C:\Program Files\`, `C:\Program Files (x86)\`,
	`C:\ProgramData\Microsoft\`, `C:\Users\Public\`, `C:\Users\Administrator\AppData\Local\Temp\`,
}

func newRuleSet(r *rand.Rand, asRegexps bool) *ruleSet {
	const vocabulary = 20_000
	syllables := strings.Fields("win sys net reg cmd sh ell pow er dump log on svc host up date dll run task in stall con fig ex ec cred ms wmi ad min cert util")
	s, seen := &ruleSet{Rand: r, asRegexps: asRegexps}, map[string]bool{}
	for len(s.words) < vocabulary {
		word := ""
		for range 2 + r.IntN(3) {
			word += syllables[r.IntN(len(syllables))]
		}
		if !seen[word] {
			seen[word], s.words = true, append(s.words, word)
		}
	}
	s.inEvents, s.inRules = rand.NewZipf(r, 1.3, 4, vocabulary-1), rand.NewZipf(r, 1.01, 150, vocabulary-1)
	return s
}

func (s *ruleSet) pick(from ...string) string { return from[s.IntN(len(from))] }

func (s *ruleSet) eventWord() string {
	word := s.words[s.inEvents.Uint64()]
	return s.pick(word, word, strings.ToUpper(word[:1])+word[1:], strings.ToUpper(word))
}

func (s *ruleSet) commandLine(image string, arguments int) string {
	line := `"` + image + `"`
	for range arguments {
		line += s.pick(" -", " /", " ", " "+s.pick(folders...)) + s.eventWord() + s.pick("", "", ".dll", ".ps1")
	}
	return line
}

func (s *ruleSet) event() map[string]string {
	name := s.eventWord()
	image, parent := s.pick(folders...)+name+".exe", s.pick(folders...)+s.eventWord()+".exe"
	guid := func() string { return fmt.Sprintf("%08X-%04X-%012X", s.Uint32(), s.IntN(1<<16), s.Int64N(1<<48)) }
	return map[string]string{
		"Channel": "Microsoft-Windows-Sysmon/Operational", "Computer": fmt.Sprintf("ws%d.corp.example", s.IntN(500)),
		"UtcTime": fmt.Sprintf("2026-03-02 09:%02d:%02d.%03d", s.IntN(60), s.IntN(60), s.IntN(1000)), "EventType": fmt.Sprint("Type", s.IntN(30)),
		"ProcessGuid": guid(), "LogonGuid": guid(), "Image": image, "OriginalFileName": name + ".EXE", "CommandLine": s.commandLine(image, 4),
		"ParentImage": parent, "ParentCommandLine": s.commandLine(parent, 1), "CurrentDirectory": s.pick(folders...),
		"TargetFilename": s.pick(folders...) + s.eventWord() + s.pick(".dll", ".tmp", ".ps1"),
		"TargetObject":   `HKLM\SOFTWARE\Microsoft\` + s.eventWord() + `\` + s.eventWord(),
		"Description":    s.eventWord() + " " + s.eventWord(), "Product": s.eventWord(), "Company": s.pick("Microsoft Corporation", s.eventWord()),
		"User": s.pick(`NT AUTHORITY\SYSTEM`, `CORP\`+s.eventWord()), "IntegrityLevel": s.pick("Medium", "High", "System"),
		"Hashes": fmt.Sprintf("MD5=%016X%016X,IMPHASH=%016X", s.Uint64(), s.Uint64(), s.Uint64()),
	}
}

func (s *ruleSet) test(asList bool) textTest {
	word := func() string { return s.words[s.inRules.Uint64()] }
	folder := func() string { return strings.ToLower(s.pick(folders...)) }
	var t textTest
	var item func() string
	switch n := s.IntN(100); {
	case n < 40:
		t = textTest{attr: s.pick("CommandLine", "CommandLine", "CommandLine", "ParentCommandLine"), op: "str-contains"}
		item = func() string {
			return s.pick(" -", " /", `\`, folder()[2:]) + word() + s.pick(" ", " ", ".dll", ".ps1")
		}
	case n < 70:
		t, item = textTest{attr: s.pick("Image", "Image", "ParentImage"), op: "str-suffix"}, func() string { return `\` + word() + ".exe" }
	case n < 78:
		t, item = textTest{attr: s.pick("TargetFilename", "Image"), op: "str-prefix"}, func() string { return folder() + word() + "." }
	case n < 88:
		t, item = textTest{attr: "TargetObject", op: "str-contains"}, func() string { return s.pick(`\microsoft\`, `\`) + word() + `\` }
	case n < 91:
		t, item = textTest{attr: "Hashes", op: "str-contains"}, func() string { return fmt.Sprintf("imphash=%016x", s.Uint64()) }
	default:
		t, item = textTest{attr: s.pick("Description", "Product", "Company", "User", "OriginalFileName"), op: "str-contains"}, word
	}
	for t.items = []string{item()}; asList && (len(t.items) < 2 || s.IntN(8) > 0); {
		t.items = append(t.items, item())
	}
	return t
}

// refinement draws a rule's further test. Half of those name something that many events have.
func (s *ruleSet) refinement(asList bool) textTest {
	t := s.test(asList)
	if s.IntN(2) == 0 && t.attr != "Hashes" {
		word, folder := s.words[s.inEvents.Uint64()], strings.ToLower(s.pick(folders...))
		t.items[0] = map[string]string{
			"str-prefix": folder, "str-suffix": s.pick(`\`+word+".exe", word[len(word)-2:]+".exe"),
			"str-contains": s.pick(word, word, word[:3], " -"+word[:1], " /"+word[:2], folder[2:], ".dll", ".ps1", `"`),
		}[t.op]
	}
	return t
}

func (s *ruleSet) rule() (r rule) {
	if s.IntN(100) >= 82 {
		return rule{choices: [][]textTest{
			{{"EventType", "eq", []string{fmt.Sprint("Type", s.IntN(30))}}}, {{"Product", "eq", []string{s.words[s.inRules.Uint64()]}}},
		}}
	}
	asList := s.IntN(2) == 0
	r.choices = [][]textTest{{s.test(asList)}}
	if s.IntN(4) == 0 {
		r.choices[0] = append(r.choices[0], s.test(asList))
	}
	for len(r.choices) < 4 && s.IntN(10) < 11-3*len(r.choices) {
		r.choices = append(r.choices, []textTest{s.refinement(asList && s.IntN(2) == 0)})
	}
	if s.IntN(4) == 0 {
		r.exclusions = []textTest{{"ParentImage", "str-prefix", []string{strings.ToLower(s.pick(folders...))}}, s.test(true)}
	}
	return r
}

func (s *ruleSet) spell(r rule) (text string) {
	group := func(tests []textTest) string {
		spelt := make([]string, len(tests))
		for i, t := range tests {
			spelt[i] = s.spellTest(t)
		}
		return "{" + strings.Join(spelt, " || ") + "}"
	}
	for _, choice := range r.choices {
		if len(choice) == 1 {
			text += s.spellTest(choice[0])
		} else {
			text += group(choice)
		}
	}
	if r.exclusions != nil {
		text += " not " + group(r.exclusions)
	}
	return text
}

func (s *ruleSet) spellTest(t textTest) string {
	switch {
	case t.op == "eq":
		return fmt.Sprintf("[%s,eq,'%s']", t.attr, t.items[0])
	case s.asRegexps:
		quoted := make([]string, len(t.items))
		for i, item := range t.items {
			quoted[i] = regexp.QuoteMeta(item)
		}
		form := map[string]string{"str-contains": "(%s)", "str-prefix": "^(%s)", "str-suffix": "(%s)$"}[t.op]
		return fmt.Sprintf("[%s,matches,'(?i)"+form+"']", t.attr, strings.Join(quoted, "|"))
	case len(t.items) == 1:
		return fmt.Sprintf("[lower(%s),%s,'%s']", t.attr, t.op, t.items[0])
	}
	return fmt.Sprintf("[lower(%s),%s,('%s')]", t.attr, t.op, strings.Join(t.items, "','"))
}

func (r rule) holds(event, lowered map[string]string) bool {
	passes := func(t textTest) bool {
		if t.op == "eq" {
			return event[t.attr] == t.items[0]
		}
		test, text := strings.Contains, lowered[t.attr]
		switch t.op {
		case "str-prefix":
			test = strings.HasPrefix
		case "str-suffix":
			test = strings.HasSuffix
		}
		return slices.ContainsFunc(t.items, func(item string) bool { return test(text, item) })
	}
	return !slices.ContainsFunc(r.choices, func(choice []textTest) bool { return !slices.ContainsFunc(choice, passes) }) &&
		!slices.ContainsFunc(r.exclusions, passes)
}

// detection gets its answers by testing every rule on every event.
func detection(r *rand.Rand, o Options) (*Workload, error) {
	s := newRuleSet(r, o.Name == DetectionRegexp)
	w := &Workload{expected: make([]Totals, o.Events), Draw: func() Subscription { return Subscription{Text: s.spell(s.rule())} }}
	rules := make([]rule, o.Subscriptions)
	for i := range rules {
		rules[i] = s.rule()
		w.Subscriptions = append(w.Subscriptions, Subscription{Text: s.spell(rules[i])})
	}
	for e := range o.Events {
		event, lowered := s.event(), map[string]string{}
		data, err := json.Marshal(event)
		if err != nil {
			return nil, err
		}
		w.Events = append(w.Events, data)
		for attr, text := range event {
			lowered[attr] = strings.ToLower(text)
		}
		for i := range rules {
			if rules[i].holds(event, lowered) {
				w.expected[e].Add(i, e)
			}
		}
	}
	return w, nil
}

// Trivial returns the same events under one filter, which none of them satisfies.
func (w *Workload) Trivial() *Workload {
	return &Workload{
		Subscriptions: []Subscription{{Text: "[Computer,eq,none]"}}, Events: w.Events, expected: make([]Totals, len(w.Events)),
	}
}

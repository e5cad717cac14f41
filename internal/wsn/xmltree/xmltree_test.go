package xmltree

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

var refusals = map[string]string{
	``:                                   "the document ends",
	`{"a":1}`:                            `expected "<"`,
	`<!DOCTYPE a [<!ENTITY e "x">]><a/>`: "DOCTYPE",
	`<a><!DOCTYPE a></a>`:                "expected a name",
	`<a>&e;</a>`:                         "not a reference",
	`<a>fish & chips</a>`:                "line 1, column 9",
	`<a>&#0;</a>`:                        "not a reference",
	`<a>&#xD800;</a>`:                    "not a reference",
	`<a>&#99999999999;</a>`:              "not a reference",
	"<a>\n\x01</a>":                      "line 2, column 1: XML cannot hold",
	"<a>\xFC</a>":                        "0xFC is not UTF-8",
	`<a>]]></a>`:                         "]]&gt;",
	`<a b="1" b="2"/>`:                   "appears twice",
	`<a b="1"c="2"/>`:                    `expected ">"`,
	`<a b=1/>`:                           "in quotes",
	`<a b="<"/>`:                         "&lt;",
	`<a b="1/>`:                          "the document ends",
	`<p:a/>`:                             `"p" is not declared`,
	`<a p:b="1"/>`:                       `"p" is not declared`,
	`<a:b:c xmlns:a="u"/>`:               `expected ">"`,
	`<a xmlns:p=""/>`:                    "cannot stand for",
	`<a xmlns:xml="u"/>`:                 "cannot stand for",
	`<a xmlns:p="u" xmlns:p="u"/>`:       "declared twice",
	`<a><b></a></b>`:                     "<b> is closed by </a>",
	`<a><b/>`:                            "<a> is never closed",
	`<a/><a/>`:                           "nothing after the root",
	`<a><!-- -- --></a>`:                 "cannot hold --",
	`<a><![CDATA[</a>`:                   "never closed with ]]>",
	`<a><?xml version="1.0"?></a>`:       "must come first",
	`<a xmlns:p="u" xmlns:q="u" p:b="" q:b=""/>`: "appears twice",
}

func TestIllFormedDocumentsAreRefused(t *testing.T) {
	var declarations strings.Builder
	for i := range MaxDeclarations + 1 {
		fmt.Fprintf(&declarations, ` xmlns:p%d="u"`, i)
	}
	pastLimits := map[string]string{
		strings.Repeat("<a>", 1_000_000):                            "limit of 128",
		"<a>" + strings.Repeat("<b/>", MaxNodes) + "</a>":           "limit of 500000 nodes",
		"<a" + declarations.String() + "/>":                         "limit of 512",
		`<a xmlns="` + strings.Repeat("u", MaxSpaceBytes+1) + `"/>`: "limit of 2048",
	}
	for _, cases := range []map[string]string{refusals, pastLimits} {
		for source, want := range cases {
			if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.60q: got %v, want %q", source, err, want)
			}
		}
	}
}

const sample = "<?xml version='1.0'?>\r\n<!--c--><o xmlns='urn:d' xmlns:p='urn:outer' xmlns:q='urn:&quot;'><m xmlns:p='urn:p'>" +
	"<p:a\tk='1&#10;\n2' q:k=\"&lt;\">x&amp;<![CDATA[<y>]]><?pi ?>\r\n<!--n--><b xmlns=''/>&#x1F600;</p:a ></m></o>"

func TestDetachKeepsSourceAndNamespaces(t *testing.T) {
	root, err := Parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	a := root.Only().Only()
	want := `<p:a xmlns="urn:d" xmlns:q="urn:&quot;" xmlns:p="urn:p" n="v"` +
		"\tk='1&#10;\n2' q:k=\"&lt;\">x&amp;<![CDATA[<y>]]><?pi ?>\n<!--n--><b xmlns=''/>&#x1F600;</p:a >"
	if got := a.Detach("n", "v"); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := describe(a); got != `{urn:p}a[k="1\n 2" {urn:"}k="<"]("x&<y>\n" "n" b[]() "😀")` {
		t.Errorf("read as %s", got)
	}
	if got := a.Only().Detach(); got != `<b xmlns:q="urn:&quot;" xmlns:p="urn:p" xmlns=''/>` {
		t.Errorf("an undeclared default namespace came back: %s", got)
	}
}

func describe(n *Node) string {
	if n.Kind != Element {
		return fmt.Sprintf("%q", n.Value())
	}
	var attributes, children []string
	for _, a := range n.Attrs {
		attributes = append(attributes, fmt.Sprintf("%s=%q", a.Name, a.Value))
	}
	for child := n.First; child != nil; child = child.Next {
		children = append(children, describe(child))
	}
	return fmt.Sprintf("%s%s(%s)", n.Name, attributes, strings.Join(children, " "))
}

func TestDecode(t *testing.T) {
	const text = "<a>ü😀</a>"
	wide := func(order binary.AppendByteOrder, text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	const latin = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	for _, c := range []struct{ data, charset, want string }{
		{"\uFEFF" + text, "iso-8859-1", text},
		{wide(binary.LittleEndian, "\uFEFF"+text), "utf-8", text},
		{wide(binary.BigEndian, "\uFEFF"+text), "", text},
		{wide(binary.LittleEndian, text), "", text},
		{wide(binary.BigEndian, text), "utf-16", text},
		{text, "UTF-16", text},
		{"<a>\xFC</a>", "ISO-8859-1", "<a>ü</a>"},
		{latin + "<a>\xFC</a>", "", latin + "<a>ü</a>"},
		{text, "klingon", ""},
		{"<\x00\x00\xD8a\x00", "", ""},
		{"<\x00a", "", ""},
	} {
		if got, err := Decode([]byte(c.data), c.charset); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%q as %q: got %q, %v", c.data, c.charset, got, err)
		}
	}
}

// Whatever is accepted reads the same when any element is moved elsewhere.
func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	for source := range refusals {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _ := Decode(data, "")
		root, err := Parse(text)
		if err != nil {
			return
		}
		var check func(*Node)
		check = func(n *Node) {
			moved, err := Parse(string(n.Detach()))
			if err != nil || describe(moved) != describe(n) {
				t.Fatalf("%s changed when detached: %v", n.Detach(), err)
			}
			for child := range n.Elements() {
				check(child)
			}
		}
		check(root)
	})
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"", "<a>&amp;]]>\"'", "\r\n\t", "\x00\xFF\uFFFE", "1 a:b", "é😀"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := Parse(string(Tag(EscapeName(text), "a", text).Text("." + text)))
		if err != nil || n.Attrs[0].Value != legal(text) || n.First.Value() != "."+legal(text) || n.First.Next != nil {
			t.Fatalf("%q did not come back: %v", text, err)
		}
	})
}

package payload

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

func TestToJSON(t *testing.T) {
	const xsi = ` xmlns:i="` + xmltree.SpaceInstance + `"`
	for _, c := range [][3]string{
		{`<accident><city> Toronto </city><severity>3</severity></accident>`, "", `{"class":"accident","city":"Toronto","severity":3}`},
		{`<p:a xmlns:p="u" p:k="007"><k>true</k><m/><k><n>1e3</n></k></p:a>`, "x/y", `{"class":"a","topic":"x/y","k":["007",true,{"n":1e3}],"m":""}`},
		{`<a` + xsi + `>"hi"<p unit="kg">2</p><n i:nil="true"/><t i:type="int">1</t></a>`, "", `{"class":"a","p":{"unit":"kg","#text":2},"n":null,"t":1,"#text":"\"hi\""}`},
		{`<a class="b"><topic><class>c</class></topic></a>`, "{u}x", `{"class":"a","topic":"x","topic_qname":"{u}x","_class":"b","_topic":{"class":"c"}}`},
	} {
		root, err := xmltree.Parse(c[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := string(ToJSON(root, topic.FromString(c[1]))); got != c[2] {
			t.Errorf("%s\ngot  %s\nwant %s", c[0], got, c[2])
		}
	}
}

var asXML = map[string]string{
	`{}`: `<publication></publication>`,
	`{"class":"a","topic":"t","k":[1.50,[true],{"m":"<&\u0000"}],"e":[]}`: "<a><k>1.50</k><k>true</k><k><m>&lt;&amp;\uFFFD</m></k></a>",
	`{"class":"a b","":1,"1:x":{"#text":2},"topic":5}`:                    `<a_x0020_b><_x_>1</_x_><_x0031__x003A_x>2</_x0031__x003A_x><topic>5</topic></a_x0020_b>`,
	`{"class":7,"n":null}`: `<publication><class>7</class><n xmlns:xsi="` + xmltree.SpaceInstance + `" xsi:nil="true"/></publication>`,
}

func TestToXML(t *testing.T) {
	for data, want := range asXML {
		if got, ok := ToXML([]byte(data)); !ok || string(got) != want {
			t.Errorf("%s\ngot  %s\nwant %s", data, got, want)
		}
	}
	swelling := `{"` + strings.Repeat("k", 100_000) + `":[` + strings.Repeat("1,", 100_000) + `1]}`
	if got, ok := ToXML([]byte(swelling)); ok || len(got) > 2*maxBytes {
		t.Errorf("a long name over a long array made %d bytes", len(got))
	}
}

func FuzzEveryPublicationIsWellFormed(f *testing.F) {
	for data := range asXML {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		data, err := publication.AppendJSON(nil, text)
		if err != nil {
			return
		}
		element, ok := ToXML(data)
		if !ok {
			return
		}
		root, err := xmltree.Parse(string(element))
		if err == nil {
			_, err = publication.AppendJSON(nil, ToJSON(root, TopicOf(data)))
		}
		if err != nil {
			t.Fatalf("%s as %s: %v", data, element, err)
		}
	})
}

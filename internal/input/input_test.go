package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func readAll(r *Reader) (records []string, err error) {
	for {
		data, err := r.Next()
		if ended(err) {
			return records, nil
		}
		if err != nil {
			return records, err
		}
		r.Buffered() // must leave data alone
		records = append(records, string(data))
	}
}

func each(body string, o Options) (records []string, err error) {
	err = Each([]byte(body), o, func(data []byte) error {
		records = append(records, string(data))
		return nil
	})
	return records, err
}

// everyWay reads from memory, from a stream, and from one that trickles.
func everyWay(t *testing.T, text string, o Options, check func(t *testing.T, records []string, err error)) {
	t.Helper()
	records, err := each(text, o)
	check(t, records, err)
	records, err = readAll(NewReader(iotest.DataErrReader(strings.NewReader(text)), o))
	check(t, records, err)
	records, err = readAll(NewReader(iotest.OneByteReader(strings.NewReader(text)), o))
	check(t, records, err)
}

func encode(e encoding.Encoding, text string) string {
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func compress(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

const cities = `{"city":"Montréal","rain":1.5} {"city":"Zürich","rain":1234.25}`

var readable = []struct {
	name, text, want string
	options          Options
}{
	{name: "nothing", text: " \n"},
	{name: "object", text: ` { "a" : 1.50 } `, want: `{"a":1.50}`},
	{name: "empty array", text: `[ ]`},
	{name: "arrays", text: "[{\"a\":1},\n{\"a\":\"}\\\"\"}]\n[{}]", want: `{"a":1} {"a":"}\""} {}`},
	{name: "concatenated", text: "{\"a\":1}{\"a\":2} {\n\"a\": [\n{},\n{}\n]\n}\n{\"a\":4}\n", want: `{"a":1} {"a":2} {"a":[{},{}]} {"a":4}`},
	{name: "joined files", text: "{\"a\":1}\n" + utf8Mark + "{\"a\":2}", want: `{"a":1} {"a":2}`},
	{name: "lines", text: "{\"a\":1}\r\n \r\n{\"a\":2}", want: `{"a":1} {"a":2}`, options: Options{Format: JSONLines}},
	{name: "records", text: `{"x":[{"rows":[{"no":1}]},-1e3,"\"",null],"data":{"rows":[{"a":1},{"a":2}],"n":2}}`, want: `{"a":1} {"a":2}`, options: Options{Records: "data.rows"}},
	{name: "records of pages", text: `{"r":[{"a":1}]} [{"r":[]},{"r":[{"a":2}]}]`, want: `{"a":1} {"a":2}`, options: Options{Records: ".r[]"}},
	{name: "records under a dotted key", text: `{"a.\u0062":[{"a":1}]}`, want: `{"a":1}`, options: Options{Records: "a.b"}},

	{name: "brackets", text: "[a,1][b,x]\n[a,2],[b,'3']; 12:00\n", want: `{"a":1,"b":"x"} {"a":2,"b":"3"}`},
	{name: "numeric name", text: "[1,2][b,x]", want: `{"1":2,"b":"x"}`},
	{name: "mixed", text: "{\"a\":1}\n[a,2]\n[b,2]\n{\"a\":\n3}\n\n[a,4][b,4]", want: `{"a":1} {"a":2,"b":2} {"a":3} {"a":4,"b":4}`},
	{name: "one pair a line", text: "[a,1]\r\n[b,2]\r\n\r\n[c,3]\n[d,4];\n[e,5]\n[e,6]\n[f,7][g,8]\n[h,9]",
		want: `{"a":1,"b":2} {"c":3,"d":4} {"e":5} {"e":6} {"f":7,"g":8} {"h":9}`},

	{name: "typed cells", text: "a,b,c,d,e,f\n007,+1416,true,,\"5\",5\"\n", want: `{"a":"007","b":"+1416","c":true,"e":5,"f":"5\""}`},
	{name: "quoted cells", text: "a,b\r\n\"x,\"\"y\"\"\r\nz\",\"1,5\"\r\n", want: `{"a":"x,\"y\"\nz","b":"1,5"}`},
	{name: "padding", text: "city , rain,\n\n \"Montréal\" , 1.5 ,\n  \nZürich\u00a0,1234.25,\n,,\n", want: cities},
	{name: "tabs", text: "city\train\nMontréal\t1.5\nZürich\t1,234.25", want: cities},
	{name: "decimal commas", text: "city;rain\nMontréal;1,5\nZürich;1.234,25\n", want: cities},
	{name: "spaced thousands", text: "city;rain\nMontréal;1,5\nZürich;1\u00a0234,25\n", want: cities},
	{name: "stated decimal", text: "city,rain\nMontréal,\"1,5\"\nZürich,\"1234,25\"\n", want: cities, options: Options{Decimal: ','}},
	{name: "decided by other cells", text: "a;b;ip\n0,5;1.234;192.168.100.200\n1,234;\u22122;x\n", want: `{"a":0.5,"b":1234,"ip":"192.168.100.200"} {"a":1.234,"b":-2,"ip":"x"}`},
	{name: "sep line", text: "sep=:\ncity:rain\nMontréal:1.5\nZürich:1234.25\n", want: cities},
	{name: "title", text: "Rain\ncity,rain\nMontréal,1.5\nZürich,1234.25\n", want: cities},
	{name: "padded title", text: "Rain;\n;\ncity;rain\nMontréal;1,5\nZürich;1234,25\n", want: cities},
	{name: "title with a comma", text: "Rain, by city\na,b,c\n1,2,3\n", want: `{"a":1,"b":2,"c":3}`},
	{name: "title with a quotation", text: "\"Rain\" this week\ncity,rain\nMontréal,1.5\nZürich,1234.25\n", want: cities},
	{name: "title in brackets", text: "[Draft] Rain\ncity,rain\nMontréal,1.5\nZürich,1234.25\n", want: cities, options: Options{NamedCSV: true}},
	{name: "brackets in a file named as CSV", text: "[a,1][b,2]\n", want: `{"a":1,"b":2}`, options: Options{NamedCSV: true}},
	{name: "two byte order marks", text: utf8Mark + utf8Mark + "\"a\",b\n1,2\n", want: `{"a":1,"b":2}`},
	{name: "comments", text: "# From: x\n# At: 1, 2\n\na,b,c\nx,y,z\n", want: `{"a":"x","b":"y","c":"z"}`},
	{name: "stated header", text: "x,y\ncity,rain\nMontréal,1.5\nZürich,1234.25\n", want: cities, options: Options{HeaderLine: 2}},
	{name: "repeated header", text: "city,rain\nMontréal,1.5\ncity,rain\nZürich,1234.25\n\x1a", want: cities},
	{name: "row numbers", text: ",a\n0,x\n", want: `{"column 1":0,"a":"x"}`},
	{name: "one column", text: "a\nx;y\nz\n", want: `{"a":"x;y"} {"a":"z"}`, options: Options{Format: CSV}},
	{name: "short rows", text: "a,b\n1\n", want: `{"a":1}`, options: Options{ShortRows: true}},
	{name: "day first", text: "a;b;c;d\n01.02.2026 7:05;1/2/99;31-jan-26;1.2.10\n", options: Options{Dates: DayFirst},
		want: `{"a":"2026-02-01T07:05:00","b":"1999-02-01","c":"2026-01-31","d":"1.2.10"}`},
	{name: "month first", text: "a,b\n1/2/2026 12:05:09.5 am,\"March 4, 2026\"\n", options: Options{Dates: MonthFirst},
		want: `{"a":"2026-01-02T00:05:09.5","b":"2026-03-04"}`},
	{name: "dates in no stated order", text: "a,b\n1/2/2026,x\n", want: `{"a":"1/2/2026","b":"x"}`},
	{name: "header only", text: "a,b\n"},
	{name: "stated encoding", text: encode(charmap.Windows1251, "a,b\nМосква,1"), want: `{"a":"Москва","b":1}`, options: Options{Encoding: "cp1251"}},
}

func TestReadable(t *testing.T) {
	for _, c := range readable {
		t.Run(c.name, func(t *testing.T) {
			everyWay(t, c.text, c.options, func(t *testing.T, records []string, err error) {
				if got := strings.Join(records, " "); err != nil || got != c.want {
					t.Errorf("got %s, %v\nwant %s", got, err, c.want)
				}
			})
		})
	}
}

func TestEveryFormatSavedEveryWay(t *testing.T) {
	formats := []string{
		"city,rain\nMontréal,1.5\nZürich,1234.25\n",
		"{\"city\":\"Montréal\",\"rain\":1.5}\n{\"city\":\"Zürich\",\"rain\":1234.25}\n",
		"[\n {\"city\": \"Montréal\",\n  \"rain\": 1.5},\n {\"city\":\"Zürich\",\"rain\":1234.25}\n]\n",
		"[city, Montréal]\n[rain, 1.5]\n[city, Zürich] [rain, 1234.25]\n",
	}
	for _, clean := range formats {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			text := strings.ReplaceAll(clean, "\n", lineEnd)
			for _, saved := range []string{
				text, utf8Mark + text, encode(charmap.Windows1252, text),
				encode(utf16LE, text), encode(utf16BE, text), encode(utf16LE, "\ufeff"+text), encode(utf16BE, "\ufeff"+text),
				encode(byteOrderMarks[0].encoding, "\ufeff"+text), compress(text), compress(encode(utf16LE, "\ufeff"+text)),
			} {
				everyWay(t, saved, Options{}, func(t *testing.T, records []string, err error) {
					if got := strings.Join(records, " "); err != nil || got != cities {
						t.Errorf("%q: got %s, %v", saved, got, err)
					}
				})
			}
		}
	}
}

var refused = []struct {
	text, want string
	options    Options
}{
	{text: "{\"a\":1}\n\n{\"a\":}\n", want: `line 3, record 2: expected a JSON value`},
	{text: "{\"a\":1}\r{\"a\":2\r{\"a\":3}\r", want: `line 2, record 2: expected "," or "}"`},
	{text: "{\"a\":1}\n{\"a\":\"x\n{\"a\":3}\n", want: `line 2, record 2:`},
	{text: "[\r\n{\"a\":1},\r\n{\"a\":1,\r\n\"a\":2}]", want: `line 4, record 2: the attribute "a" appears twice`},
	{text: "{\"a\":1}\nnull\n", want: `line 2, record 2: expected "{"`},
	{text: `[1, 2]`, want: `a publication is a JSON object`},
	{text: "[\n\"a\",\n\"b\"]", want: `a publication is a JSON object`},
	{text: "[a,1]\n{}", want: `line 2`, options: Options{Format: Brackets}},
	{text: `[[{"a":1}]]`, want: `a publication is a JSON object`},
	{text: `[{"a":1},]`, want: `no comma before`},
	{text: `[{"a":1} {"a":2}]`, want: `expected "," or "]"`},
	{text: `[{"a":1}`, want: `cut short`},
	{text: "{\"a\":\n1}", want: `line 1, record 1`, options: Options{Format: JSONLines}},
	{text: `{"rows":[{"a":1}]}`, want: `try --records "rows"`, options: Options{Records: "row"}},
	{text: `{"rows":5}`, want: `expected an array of objects at "rows"`, options: Options{Records: "rows"}},
	{text: `{"x":nul,"rows":[]}`, want: `expected a JSON value`, options: Options{Records: "rows"}},
	{text: "a,b\n1,2\n", want: `--records names an array inside JSON`, options: Options{Records: "rows"}},
	{text: "[a,1][b,2]\n[a,1][a,2]\n", want: `line 2, record 2: the attribute "a" appears twice`},
	{text: "[a,1]\n[b 2]\n", want: `line 2, record 1`},
	{text: `{"a":NaN}`, want: `only null`},
	{text: `{"a":-Infinity}`, want: `only null`, options: Options{Format: JSONLines}},
	{text: `{"a":True}`, want: `lower case`},
	{text: `{'a':1}`, want: `straight and double`},
	{text: "{\n// why\n\"a\":1}", want: `JSON has no comments`},
	{text: "{\"a\":[1,\n]}", want: `no comma before it`},
	{text: "a,b\n1,2\nSource: us\n", want: `"Source: us" is a note`},
	{text: "a,b\n1,1/31/2026\n", want: `line 2, record 1: "1/31/2026" is no date`, options: Options{Dates: DayFirst}},
	{text: "hello", want: `--format csv`, options: Options{NoLoneLine: true}},
	{text: "// today\n{\"a\":1,\"b\":2}\n{\"a\":1,\"b\":2}\n", want: `line 1, record 1: this line is not JSON`},
	{text: "<?xml version=\"1.0\"?>\n<a/>", want: `XML`},
	{text: "PK\x03\x04", want: `save the sheet as CSV`},
	{text: "a,b\r\n1,\"x\r\ny\"\r\n1,2,3\r\n", want: `line 4, record 2: the header on line 1 has 2 columns, but this row has 3`},
	{text: "a,b\nx,y,z\nx,y,z\n", want: `--header-line`},
	{text: "a,b\n1,2\n3\n", want: `--short-rows`},
	{text: "a,b\n1,2\n\"3,4\n5,6\n", want: `line 3, record 2: a quote in this row is never closed`},
	{text: "a,b\n1,2\n\"3\"x,4\n", want: `text follows the closing quote`},
	{text: "a,a\n1,2\n", want: `"a" twice`},
	{text: "1,2\n3,4\n", want: `--header-line 1`},
	{text: "a;b,c\nx;y,z\n", want: `--delimiter`},
	{text: "a;b\nx;1,234\n", want: `line 2, record 1: "1,234" could be 1.234 or 1234`},
	{text: encode(charmap.Windows1251, "a,b\n1,2\nМосква,1\n"), want: `line 3, record 2: the text is not valid UTF-8, and does not look like Windows-1252`},
	{text: encode(japanese.ShiftJIS, "a,b\n東京都,1\n"), want: `--encoding`},
	{text: encode(simplifiedchinese.GBK, `{"a":"北京"}`), want: `--encoding`},
	{text: "a,b\n\xe9,1\né,2\n", want: `line 3, record 2: the text is UTF-8 here`},
	{text: "a,b\né,1\n\xe9,2\n", want: `line 3, record 2: the text is not valid UTF-8`},
	{text: "{\"a\":\"\xff\"}", want: `not valid UTF-8`},
	{text: "{\"a\":\"\xe9\"}", want: `not valid UTF-8`, options: Options{StrictJSON: true}},
	{text: "[a,1]\n{\"a\":\"\xe9\"}", want: `line 2`, options: Options{StrictJSON: true}},
	{text: compress(`{"a":1}`), want: `gzip`, options: Options{NoGzip: true}},
	{text: compress(`{"a":1}`)[:20], want: `cut short`},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		everyWay(t, c.text, c.options, func(t *testing.T, records []string, err error) {
			if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%q: got %q, %v\nwant %s", c.text, records, err, c.want)
			}
		})
	}
}

func TestWhatIsAssumedIsNoted(t *testing.T) {
	for text, want := range map[string]string{
		"Title\na,b\n1,2\n":           "--header-line",
		"a,b\n\xe9,2\n":               "--encoding",
		"a,b\n\"1,234\",2\n":          "--decimal",
		"a,b\nx,$5\n":                 "not a number",
		"a,b\nx,TRUE\n":               "eq-ignore-case",
		"a,b\n,km\nx,1\ny,2\n":        "units",
		"a,b\nx,1\nTotal,1\n":         "totals",
		"a,b\nx,1\ny,#DIV/0!\n":       "among numbers",
		"a,b\nNA,31/01/2026\n":        "--dates",
		"zip,Due date\n46053,46053\n": `"Due date", looks like`,
		"a;b\n1.234;2\n":              "--decimal",
	} {
		var notes []string
		_, err := each(text, Options{Note: func(note string) { notes = append(notes, note) }})
		if err != nil || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q: notes %q, %v; want one about %s", text, notes, err, want)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e[i%len(e)]
	}
	return len(p) - len(p)%len(e), nil
}

func TestEndlessRecordsAreRefused(t *testing.T) {
	for _, start := range []string{`{"a":"`, "[a,", "a,b\n1,2\n\"", "a,b\n1,2\n", "a"} {
		_, err := readAll(NewReader(io.MultiReader(strings.NewReader(start), endless("x")), Options{}))
		if !errors.Is(err, publication.ErrTooLarge) {
			t.Errorf("%q: got %v", start, err)
		}
	}
	_, err := readAll(NewReader(io.MultiReader(strings.NewReader(`{"n":1,"rows":[`), endless(`{"a":1},`)), Options{}))
	if !errors.Is(err, publication.ErrTooLarge) || !strings.Contains(err.Error(), `--records "rows"`) {
		t.Errorf("got %v", err)
	}
}

func TestRowOfDelimitersIsRefusedInLittleMemory(t *testing.T) {
	for _, start := range []string{"", "a\n", "a,b\n1,2\n"} {
		body := []byte(start + strings.Repeat(",", 16<<20))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := Each(body, Options{Format: CSV}, func([]byte) error { return nil })
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, publication.ErrTooLarge) || used > 4*uint64(len(body)) {
			t.Errorf("%q: %v, after allocating %d bytes", start, err, used)
		}
	}
}

func TestSteadyReadingAllocatesNothing(t *testing.T) {
	for _, c := range []struct{ start, record, path string }{
		{"", "{\"a\":1,\"b\":\"é\"}\n", ""},
		{`{"rows":[`, `{"a": 1},`, "rows"},
		{"a,b\n", "1.5,\"x\"\n", ""},
		{"", "[a,1][b,x]\n", ""},
	} {
		r := NewReader(io.MultiReader(strings.NewReader(c.start), endless(c.record)), Options{Records: c.path})
		const records = 50_000
		allocations := testing.AllocsPerRun(1, func() {
			for range records {
				if _, err := r.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations > 10 && !underRaceDetector() || cap(r.source.buffer) > bufferBytes {
			t.Errorf("%q: %v allocations, and a buffer of %d", c.record, allocations, cap(r.source.buffer))
		}
	}
}

// underRaceDetector reports whether pools forget at random, and so allocate.
func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// A pipe that has gone quiet must yield all that it has, and say so.
func TestBufferedNeverWaits(t *testing.T) {
	for _, text := range []string{"{\"a\":1}\n{\"a\":2}\n\n{\"a\":", "a,b\n1,2\n3,4\n\n5,", "[a,1][b,2]\n[a,2];\n[a,3]\n"} {
		waited := errors.New("waited")
		r := NewReader(io.MultiReader(strings.NewReader(text), iotest.ErrReader(waited)), Options{})
		for _, want := range []bool{true, false} {
			if _, err := r.Next(); err != nil || r.Buffered() != want {
				t.Errorf("%q: %v, and Buffered is not %v", text, err, want)
			}
		}
		if _, err := r.Next(); !errors.Is(err, waited) {
			t.Errorf("%q: got %v, want the source's error", text, err)
		}
	}
}

func TestLines(t *testing.T) {
	for text, want := range map[string][]int{
		"\n{}\r\n{\n}\n\n{}":                  {2, 3, 6},
		"T\r\na,b\r\n\"1\n\",2\r\n\r\n3,4":    {3, 6},
		"[a,1]\r[b,1]\r[a,1][b,1]\r\n\n[a,1]": {1, 3, 5},
	} {
		var lines []int
		p, err := open(&source{r: iotest.OneByteReader(strings.NewReader(text)), line: 1}, &Options{})
		for err == nil {
			var line int
			if _, line, err = p.next(nil); err == nil {
				lines = append(lines, line)
			}
		}
		if !slices.Equal(lines, want) {
			t.Errorf("%q: lines %v, want %v", text, lines, want)
		}
	}
}

func TestRealFiles(t *testing.T) {
	for _, c := range []struct {
		name, records string
		count         int
	}{{"birdstrikes.csv", "", 10_000}, {"earthquakes.json", "features", 1707}, {"github-webhooks.jsonl", "", 329}} {
		text, err := os.ReadFile(testkit.Shared(t, "data/"+c.name))
		if err != nil {
			t.Fatal(err)
		}
		want, err := each(string(text), Options{Records: c.records})
		if err != nil || len(want) != c.count {
			t.Fatalf("%s: %d records, %v", c.name, len(want), err)
		}
		windows := encode(utf16LE, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
		if got, err := readAll(NewReader(strings.NewReader(windows), Options{Records: c.records})); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s as Windows saves it: %d records, %v", c.name, len(got), err)
		}
	}
}

func FuzzSniff(f *testing.F) {
	for _, c := range readable {
		f.Add(c.text, c.options.Records)
	}
	for _, c := range refused {
		f.Add(c.text, c.options.Records)
	}
	f.Fuzz(func(t *testing.T, text, records string) {
		o := Options{Records: records, NoGzip: true}
		inMemory, memoryErr := each(text, o)
		for _, record := range inMemory {
			if again, err := publication.AppendJSON(nil, []byte(record)); err != nil || string(again) != record {
				t.Fatalf("%q is not validated, compact JSON: %v", record, err)
			}
		}
		if located, ok := errors.AsType[*Error](memoryErr); memoryErr != nil && (!ok || located.Line < 1 || located.Record != len(inMemory)+1) {
			t.Fatalf("the error is not located: %v", memoryErr)
		}
		streamed, streamErr := readAll(NewReader(strings.NewReader(text), o))
		if memoryErr == nil && streamErr == nil && !slices.Equal(inMemory, streamed) {
			t.Fatalf("in memory %q, streamed %q", inMemory, streamed)
		}
	})
}

func BenchmarkJSONLines(b *testing.B) {
	line := `{"class":"stock","symbol":"ACME","price":12.5,"volume":1000}` + "\n"
	r := NewReader(endless(line), Options{})
	b.SetBytes(int64(len(line)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Next(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSmallBody(b *testing.B) {
	body := []byte(`{"class":"accident","city":"Toronto","severity":3}`)
	b.ReportAllocs()
	for b.Loop() {
		if err := Each(body, Options{NoGzip: true, StrictJSON: true}, func([]byte) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

package input

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/tidings/tidings/internal/publication"
)

func testNow() time.Time { return time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	visit     = `::1 - - [02/Mar/2026:09:00:01 +0000] `
	visitJSON = `{"remote":"::1","time":"2026-03-02T09:00:01Z",`
	stamp     = "Mar  2 09:00:01 "
	stampJSON = `{"time":"2026-03-02T09:00:01",`
	zeek      = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
)

// logs are told from their content, unless their options say otherwise.
var logs = []struct {
	text, want string
	options    Options
}{
	{text: `10.0.0.1 - ann [02/Mar/2026:09:00:01 -0530] "GET /a?b=1,2 HTTP/1.1" 200 5 "http://x/" "A (b, c)"`,
		want: `{"remote":"10.0.0.1","user":"ann","time":"2026-03-02T09:00:01-05:30","method":"GET","path":"/a?b=1,2","status":200,"bytes":5,"referer":"http://x/","agent":"A (b, c)"}`},
	{text: visit + `"GET /a b" 304 -`, want: visitJSON + `"method":"GET","path":"/a b","status":304}`},
	{text: visit + `"-" 408 0 "-" "-"`, want: visitJSON + `"status":408,"bytes":0}`},
	{text: visit + `"\x16\x03\x01" 400 0 "-" "-" "-"`, want: visitJSON + `"request":"\\x16\\x03\\x01","status":400,"bytes":0}`},
	{text: visit + `"GET /caf\xC3\xA9\x22 HTTP/2.0" 200 1 "" "a \"b\" \\" "1.2.3.4" rt=0.1`,
		want: visitJSON + `"method":"GET","path":"/café\"","status":200,"bytes":1,"agent":"a \"b\" \\","extra":"\"1.2.3.4\" rt=0.1"}`},
	{text: visit + `"GET /a"b HTTP/1.0" 404 -`, want: visitJSON + `"method":"GET","path":"/a\"b","status":404}`},
	{text: `a.example:443 1.2.3.4, 5.6.7.8 - Ann Lee [02/Mar/2026:09:00:01 +0100] "OPTIONS * HTTP/1.0" 200 -`,
		want: `{"vhost":"a.example:443","remote":"1.2.3.4, 5.6.7.8","user":"Ann Lee","time":"2026-03-02T09:00:01+01:00","method":"OPTIONS","path":"*","status":200}`},

	{text: stamp + "gate sshd(pam_unix)[123]: a, b\n" + stamp + "gate last message repeated 2 times\n" + stamp + "gate kernel: [ 1.5] up: 1\n",
		want: stampJSON + `"host":"gate","app":"sshd(pam_unix)","pid":123,"message":"a, b"} ` + stampJSON + `"host":"gate","message":"last message repeated 2 times"} ` +
			stampJSON + `"host":"gate","app":"kernel","message":"[ 1.5] up: 1"}`},
	{text: "<34>" + stamp + "su[7]: <b>", want: stampJSON + `"app":"su","pid":7,"facility":4,"severity":2,"message":"<b>"}`},
	{text: "-- Logs begin at Mon, end at Tue. --\nMar 02 09:00:01 h a[1]: x\n                        y\n-- Boot 1f --\n",
		want: stampJSON + `"host":"h","app":"a","pid":1,"message":"x"} ` + stampJSON + `"host":"h","app":"a","pid":1,"message":"y"}`},
	{text: "2026-03-02T09:00:01.5+01:00 h a: 1\n2026-03-02T09:00:01+0100 h Google Chrome[2]:\n",
		want: `{"time":"2026-03-02T09:00:01.5+01:00","host":"h","app":"a","message":"1"} {"time":"2026-03-02T09:00:01+0100","host":"h","app":"Google Chrome","pid":2}`},
	{text: "Dec 31 23:59:59 h a:\nJan  1 23:00:00 h a:\nJan  2 12:00:00 h a:\nFeb 29 00:00:00 h a:\n",
		want: `{"time":"2026-12-31T23:59:59","host":"h","app":"a"} {"time":"2027-01-01T23:00:00","host":"h","app":"a"} ` +
			`{"time":"2026-01-02T12:00:00","host":"h","app":"a"} {"time":"2024-02-29T00:00:00","host":"h","app":"a"}`},
	{text: `<165>1 2026-03-02T09:00:01Z h app 7 ID4 [a@1 n="3" ip="x" s="\"\]" ip="y"][b] ` + utf8Mark + "hi\n<0>1 - - - - - -\n",
		want: `{"time":"2026-03-02T09:00:01Z","host":"h","app":"app","pid":7,"msgid":"ID4","data":{"a@1":{"n":3,"ip":["x","y"],"s":"\"]"},"b":{}},"facility":20,"severity":5,"message":"hi"} {"facility":0,"severity":0}`},
	{text: stamp + "h sshd[1]: Failed for ann from ::1 port 22\n" + stamp + "h sshd[1]: bye\n", options: Options{Extract: must(ParseExtractor(`^Failed for (?P<user>\S+) from (?P<host>\S+) port (?P<port>\d+)`))},
		want: stampJSON + `"app":"sshd","pid":1,"message":"Failed for ann from ::1 port 22","user":"ann","host":"::1","port":22} ` + stampJSON + `"host":"h","app":"sshd","pid":1,"message":"bye"}`},
	{text: stamp + "h a: x\n", options: Options{Extract: must(ParseExtractor(`(?P<n>\d+)`)), Zone: must(ParseZone("Asia/Tokyo"))},
		want: `{"time":"2026-03-02T09:00:01+09:00","host":"h","app":"a","message":"x"}`},
	{text: stamp + "h a: x\n", options: Options{Extract: must(ParseExtractor(`h a: (?P<n>.)`))}, want: stampJSON + `"host":"h","app":"a","message":"x","n":"x"}`},

	{text: `a=1 b="2" c="x\n\"\u00e9\ud83d\ude00 C:\Users" d= e f=/?g=h a=3` + "\nz=1\n", want: `{"b":"2","c":"x\n\"é😀 C:\\Users","d":"","e":true,"f":"/?g=h","a":3} {"z":1}`},

	{text: zeek + "#fields\tts\ts\tok\tl\tn\n#types\ttime\tstring\tbool\tset[string]\tvector[count]\n1.5\t404\tT\ta\\x2cb,c\t1,-\n-\t(empty)\tF\t(empty)\t-\n#close\tx\n",
		want: `{"ts":1.5,"s":"404","ok":true,"l":["a,b","c"],"n":[1,null]} {"s":"","ok":false,"l":[]}`},
	{text: "#separator |\n#unset_field|?\n#fields|a|b\n-|?\n", want: `{"a":"-"}`},
	{text: "#Software: IIS\n#Fields: date time cs(User-Agent) sc-status \n2026-03-02 09:00:01 A+(b,+c) 200 \n#Fields: a b\n- \"x y\"\n",
		want: `{"date":"2026-03-02","time":"09:00:01","cs(User-Agent)":"A+(b,+c)","sc-status":200,"timestamp":"2026-03-02T09:00:01"} {"b":"x y"}`},
	{text: "#Version: 1.0\n#Fields: a b c\nx y\t-\t3\n", want: `{"a":"x y","c":3}`},

	{text: "\x1b[31mERROR\x1b[0m a\n\n\x00\x00b \xff\xfe é\n", want: "{\"line\":\"ERROR a\"} {\"line\":\"b \ufffd é\"}"},
	{text: "2026-03-02 09:00:01,502 ERROR 7\nother\n", options: Options{Extract: must(ParseExtractor(`^(?P<at>\S+ \S+) \w+ (?P<n>\d)(?P<none>x?)`)), Zone: time.UTC},
		want: `{"line":"2026-03-02 09:00:01,502 ERROR 7","at":"2026-03-02T09:00:01.502Z","n":7} {"line":"other"}`},
	{text: "a,b\n1,2\n", options: Options{Format: Lines}, want: `{"line":"a,b"} {"line":"1,2"}`},

	{text: `{"a":NaN,"b":[-Infinity,"NaN \" NaN"],"c":{"k":1,"\u006b":2}}` + "\n[{\"a\":1,\n\"a\":Infinity}]", options: Options{Lenient: true},
		want: `{"a":null,"b":[null,"NaN \" NaN"],"c":{"\u006b":2}} {"a":null}`},
	{text: "a,b\n1,2,x\n3,4,\n", options: Options{Lenient: true}, want: `{"a":1,"b":2,"column 3":"x"} {"a":3,"b":4}`},
	{text: `{"1/2/2026":["01\/02\/2026 7:05"],"d":"1.2.2026","z":"2026-07-01T00:00:00Z","s":"2026-07-01 00:00"}`, options: Options{Dates: DayFirst, Zone: must(ParseZone("Europe/Paris"))},
		want: `{"1/2/2026":["2026-02-01T07:05:00+01:00"],"d":"2026-02-01","z":"2026-07-01T00:00:00Z","s":"2026-07-01T00:00:00+02:00"}`},
}

func TestLogs(t *testing.T) {
	for _, c := range logs {
		c.options.Now = testNow
		for _, text := range []string{c.text, strings.ReplaceAll(c.text, "\n", "\r\n"), compress(c.text)} {
			everyWay(t, text, c.options, func(t *testing.T, records []string, err error) {
				if got := strings.Join(records, " "); err != nil || got != c.want {
					t.Errorf("%q:\n got %s, %v\nwant %s", text, got, err, c.want)
				}
			})
		}
	}
}

func TestLogInWindows1252(t *testing.T) {
	if got, err := each(encode(charmap.Windows1252, "a=Zürich b=1"), Options{}); err != nil || got[0] != `{"a":"Zürich","b":1}` {
		t.Errorf("got %s, %v", got, err)
	}
}

var plainTexts = []string{
	"2026-03-02 09:00:01,502 ERROR a",
	"2026-03-02 09:00:01,502 - app - INFO - a, b\n2026-03-02 09:00:02,502 - app - INFO - c, d",
	"2026-03-02 09:00:01,502 ERROR a\nTraceback (most recent call last):\n  File \"a\", line 1, in f\n  File \"b\", line 2, in g\n  File \"c\", line 3, in h\nKeyError: 1",
	"Traceback (most recent call last):\n  File \"a\", line 1, in f\n    f()\n  File \"b\", line 2, in g\n    g()\nKeyError: 1",
	"2026/03/02 09:00:01 [error] 7#7: *1 open() failed, client: ::1, server: x\n2026/03/02 09:00:02 [error] 7#7: *2 open() failed, client: ::1, server: x",
	"2026-03-02T09:00:01Z INFO main: up\n2026-03-02T09:00:01Z ERROR main: down",
	"2026-03-02T09:00:01Z\tinfo\tup\t{\"a\": 1}\n2026-03-02T09:00:01Z\twarn\tdown\t{\"a\": 1}",
	"2026-03-02 09:00:01.5 | INFO | up\n2026-03-02 09:00:01.6 | INFO | down",
	"2026/03/02 09:00:01 INFO up a=1 b=2 c=3",
	"KeyError: a, b\n2026-03-02 09:00:01,502 INFO a\n2026-03-02 09:00:02,502 INFO b",
	"20171224-0:7:4:439|a|1\n20171224-0:7:4:447|b|2",
	"INFO:root:a,b\nERROR:root:c,d",
	"I0302 09:00:01.000000 1 a.go:1] a,b\nE0302 09:00:01.000000 1 a.go:1] c,d",
	"081109 203615 148 INFO dfs: a,b\n081109 203616 148 INFO dfs: c,d",
	"20171223-22:15:29:606|Step|300|a\n20171223-22:15:29:607|Step|300|b",
	"Mar 02, 2026 9:00:01 AM org.a.B start\nINFO: up\nMar 02, 2026 9:00:02 AM org.a.B stop\nINFO: down",
	"[Mon Mar 02 09:00:01.1 2026] [core:error] [pid 1] a, referer: b",
	"[    0.000000] Linux version 6, built\n[    0.100000] a, b",
	"[2026-03-02 09:00:01] local.ERROR: a {\"b\":1} []",
	"[2026-03-02 09:00:01,502] [INFO] [a, b]",
	"[Mon, 02 Mar 2026 09:00:01 GMT] up",
	"[INFO] Scanning\n[INFO]\n[WARNING] a, b",
	"[main] INFO org.a.B - up",
	"[\x1b[32minfo\x1b[0m] up",
	"Starting the server now, please wait\nStill not ready, sorry",
	"Hello, world\nplain\nmore",
	"one\ntwo",
}

func TestTextIsReadAsLines(t *testing.T) {
	for _, text := range plainTexts {
		var want []string
		for line := range strings.SplitSeq(string(appendWithoutColours(nil, text)), "\n") {
			want = append(want, `{"line":`+string(publication.AppendString(nil, line))+`}`)
		}
		everyWay(t, text+"\n", Options{Lenient: true, NoLoneLine: true}, func(t *testing.T, records []string, err error) {
			if err != nil || !slices.Equal(records, want) {
				t.Errorf("%q: got %s, %v", text, records, err)
			}
		})
	}
}

func TestTablesThatResembleLogsAreTables(t *testing.T) {
	for _, text := range []string{
		"time,message\n2026-03-02 09:00:01,a\n2026-03-02 09:00:02,b\n",
		"line,n\n" + stamp + "h a[1]: x,1\n" + stamp + "h a[1]: y,2\n",
		"ERROR CODE,COUNT\nE1,2\n",
		"name,2026-03-02 09:00:00,2026-03-02 10:00:00\na,1,2\n",
		"2026-03-01,2026-03-02\n1,2\n",
		"Exported 2026-03-02 09:00:01\nat,n\n2026-03-02 09:00:01,1\n",
		"2026-03-02 09:00:01 export\nname,n\na,1\n",
		"First name, Last name\nAnn Marie, Lee\n",
		"What is your name, What is your age\nAnn, 3\n",
		"What is your name, Where do you live\nAnn, Hull\n",
		"#Fields: the city and its rain\ncity,rain\nHull,1\n",
		"ERROR CODE,at\nE1,2026-03-02 09:00:01\n",
		"09:00:00,10:00:00\n1,2\n",
		"#id,name\n1,a\n",
		"tags\tn\na=1 b=2\tc=3\na=1 b=2\tc=3\n",
		"a | b\nx y z w | y\n",
	} {
		want, err := each(text, Options{Format: CSV})
		if err != nil {
			t.Fatal(err)
		}
		everyWay(t, text, Options{Now: testNow}, func(t *testing.T, records []string, err error) {
			if err != nil || !slices.Equal(records, want) {
				t.Errorf("%q: got %s, %v", text, records, err)
			}
		})
	}
}

func TestFaultsAreNotTakenForText(t *testing.T) {
	for text, want := range map[string]string{
		"[city Toronto]":                      `"," and a value`,
		"[city Toronto] [n, 3]":               `"," and a value`,
		"[error] [n, 3]":                      `"," and a value`,
		"[at 09:00:01] [n, 3]":                `"," and a value`,
		"[city, Toronto] n, 3]":               `to open a pair`,
		"[city, Toronto] oops":                `to open a pair`,
		"[city, Toronto":                      `after the value`,
		"[city Toronto] oops\n[a, 1] [b, 2]":  `not JSON or bracket text`,
		"city, Toronto] [n, 3]":               `expected a JSON object`,
		"city, Toronto] [n, 3]\n[a, 1][b, 2]": `not JSON or bracket text`,
		`"a":1}`:                              `expected a JSON object`,
		"\"a\":1,\"b\":2}\n{\"a\":1,\"b\":2}": `not JSON or bracket text`,
		"{a:1}":                               `double quotes`,
		"\x7fELF\x02\x01\x01\x00\x00":         `not text`,
		visit + "\"-\" 400 0\nodd\n":          `line 2, record 2: expected a line of an access log`,
		visit + "\"-\" 400 0\n" + visit + `"-" 400 0 "-" "Moz`:               `line 2, record 2: expected a line of an access log`,
		stamp + "h a: x\nodd\n" + stamp + "h a: x\n":                         `line 2, record 2: expected a line of syslog`,
		stamp + "h a: x\n" + stamp + "h a: x\n2026-03-02T09:00:01Z ERROR up": `line 3, record 3: expected a line of syslog`,
		"a=1 b=2\npanic: oh no x=1\na=1 b=2":                                 `line 2, record 2: expected key=value`,
		"#Fields: a b\n1 2\n1\n":                                             `line 3, record 2: the #fields header`,
		"a,b\n1,2,3\n1,2\n":                                                  `this row has 3`,
		`{"a":NaN,}`:                                                         `invalid character '}'`,
		`{"a":1,"a":2,"\ud800":1}`:                                           `surrogate`,
	} {
		everyWay(t, text, Options{Lenient: true, Now: testNow}, func(t *testing.T, records []string, err error) {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %s, %v; want %s", text, records, err, want)
			}
		})
	}
}

func TestSkipBad(t *testing.T) {
	for _, c := range []struct {
		text, want, rejected string
		options              Options
	}{
		{text: "> start, now\n\n[a, 1]\n{\"a\":1}\n{\"a\":\n{\"a\":2}\r\n\xff\n", want: `{"a":1} {"a":2}`, rejected: "1:> start, now 3:[a, 1] 5:{\"a\": 7:\xff"},
		{text: "{\"a\":\n{\"a\":\"\xe9\"}\n", want: `{"a":"é"}`, rejected: `1:{"a":`},
		{text: "[\n{\"a\":1},\n{\"a\":x},\n{\"a\":3}\n]\n", want: `{"a":1} {"a":3}`, rejected: `3:{"a":x}`},
		{text: "{\n\"a\":[\n{}\n]}\nstray\n{}", want: `{"a":[{}]} {}`, rejected: `5:stray`},
		{text: "a,b\n1,2\n3,4\n5\n\"6\"x,7\n8,9", want: `{"a":1,"b":2} {"a":3,"b":4} {"a":8,"b":9}`, rejected: `4:5 5:"6"x,7`},
		{text: "[a,1][b,1]\n[a 2]\n[a,1][a,1]\n[a,3]", want: `{"a":1,"b":1} {"a":3}`, rejected: `2:[a 2] 3:[a,1][a,1]`},
		{text: "a=1 b=2\nboom\n\tat x\na=3 b=4\n", want: `{"a":1,"b":2} {"a":3,"b":4}`, rejected: "2:boom 3:\tat x"},
		{text: "{\"d\": \"1/31/2026\"}\n{}", want: `{}`, rejected: `1:{"d": "1/31/2026"}`, options: Options{Dates: DayFirst}},
	} {
		var rejected []string
		c.options.SkipBad, c.options.Reject = true, func(line int, text []byte) error {
			rejected = append(rejected, fmt.Sprintf("%d:%s", line, text))
			return nil
		}
		everyWay(t, c.text, c.options, func(t *testing.T, records []string, err error) {
			if err != nil || strings.Join(records, " ") != c.want || strings.Join(rejected, " ") != c.rejected {
				t.Errorf("%q: got %s, %v, and rejected %q", c.text, records, err, rejected)
			}
			rejected = nil
		})
	}
}

func TestSkipBadPassesALineTooLongToBuffer(t *testing.T) {
	for _, good := range []string{"{}\n", "a=1 b=2\n"} {
		long := io.LimitReader(&repeated{text: strings.Repeat("x", 1<<16)}, 2*maxRawBytes+1)
		r := NewReader(io.MultiReader(strings.NewReader(good), long, strings.NewReader("\n"+good)), Options{SkipBad: true, ExpectMore: func() bool { return false }})
		if records, err := readAll(r); err != nil || len(records) != 2 || r.options.tally.skipped != 1 {
			t.Errorf("%q: got %s, %v", good, records, err)
		}
	}
}

func TestSkippingCostlyLinesIsBounded(t *testing.T) {
	name := strings.Repeat("n", 1<<19)
	for _, text := range []string{
		"#Fields: date time " + name + " x" + name[100:] + "\n" + strings.Repeat("2026-03-02 09:00:01 "+strings.Repeat("x", 40)+" 1\n", 200),
		name + ",b\n" + strings.Repeat("1,1/31/2026\n", 200),
		"a,b\n1,2\n" + strings.Repeat(strings.Repeat("a", 99)+"\",\"b\n", 1000),
	} {
		if _, err := each(text, Options{SkipBad: true, Dates: DayFirst}); err == nil || !strings.Contains(err.Error(), "too many lines") {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}

func TestNoOptionIsIgnoredSilently(t *testing.T) {
	extract := must(ParseExtractor(`(?P<n>\d)`))
	for _, c := range []struct {
		text, want string
		options    Options
	}{
		{"{}", "--zone changed nothing", Options{Zone: time.UTC}},
		{"{}", "--dates changed nothing", Options{Dates: DayFirst}},
		{"{}", "--decimal does nothing", Options{Decimal: ','}},
		{"a=1 b=2", "--short-rows does nothing", Options{ShortRows: true}},
		{"x", "--delimiter does nothing", Options{Format: Lines, Delimiter: ';'}},
		{"[a,1]", "--header-line does nothing", Options{Format: Brackets, HeaderLine: 1}},
		{utf8Mark + "{}", "--encoding does nothing", Options{Encoding: "gbk"}},
		{"x", "--records names", Options{Records: "r"}},
		{"{}", "--extract is for logs", Options{Extract: extract}},
		{"a,b\n1,2", "--extract is for logs", Options{Extract: extract}},
		{"x", "--extract matched no line", Options{Extract: extract}},
		{"1 x\ny\nz", "2 lines that it did not match, the first being line 2", Options{Extract: extract}},
	} {
		var said string
		c.options.Note = func(note string) { said += note }
		if _, err := each(c.text, c.options); !strings.Contains(fmt.Sprint(said, err), c.want) {
			t.Errorf("%q: said %q, %v; want %s", c.text, said, err, c.want)
		}
	}
}

// A pausedPipe fails a test that reads it while it has nothing to give.
type pausedPipe struct{ waiting string }

func (p *pausedPipe) Read(b []byte) (int, error) {
	if p.waiting == "" {
		return 0, errors.New("waited")
	}
	n := copy(b, p.waiting)
	p.waiting = p.waiting[n:]
	return n, nil
}

func TestQuietPipeYieldsItsFirstLine(t *testing.T) {
	for _, text := range []string{visit + "\"-\" 400 0\n", stamp + "h a: x, y\n", "a=1 b=2\n", "#fields\ta\n1\n", "up\n", "2026-03-02 09:00:01,502 up\n", "[INFO] up\n", "a,b\n1,2\n"} {
		for _, skipBad := range []bool{false, true} {
			pipe := &pausedPipe{text}
			r := NewReader(pipe, Options{Now: testNow, SkipBad: skipBad, ExpectMore: func() bool { return pipe.waiting != "" }})
			if _, err := r.Next(); err != nil || r.source.err != nil {
				t.Errorf("%q: %v, %v", text, err, r.source.err)
			}
		}
	}
}

func TestHeaderOnAQuietPipeWaitsForItsRow(t *testing.T) {
	for _, start := range []string{"a,b\n", "Rain report\na,b\n", "# since 09:00:01\na;b\n"} {
		row := "1" + start[len(start)-3:len(start)-2] + "2\n"
		r := NewReader(io.MultiReader(strings.NewReader(start), strings.NewReader(row)), Options{ExpectMore: func() bool { return false }})
		if data, err := r.Next(); err != nil || string(data) != `{"a":1,"b":2}` {
			t.Errorf("%q: got %s, %v", start, data, err)
		}
	}
}

func TestJSONAfterASlowBanner(t *testing.T) {
	pipe := &pausedPipe{"starting\n"}
	r := NewReader(pipe, Options{SkipBad: true, ExpectMore: func() bool { return false }})
	for _, want := range []string{`{"line":"starting"}`, `{"a":1}`} {
		if data, err := r.Next(); err != nil || string(data) != want {
			t.Errorf("got %s, %v; want %s", data, err, want)
		}
		pipe.waiting = "{\"a\":1}\n"
	}
}

var typicalLines = []struct{ name, header, line string }{
	{"csv", "remote,time,method,path,status,bytes,agent\n", "203.0.113.9,2026-03-02T09:00:01Z,GET,/cart/items?id=7,200,6120,Mozilla/5.0 (X11; Linux x86_64)\n"},
	{"access", "", `203.0.113.9 - - [02/Mar/2026:09:00:01 +0000] "GET /cart/items?id=7 HTTP/1.1" 200 6120 "-" "Mozilla/5.0 (X11; Linux x86_64)"` + "\n"},
	{"rfc3164", "", stamp + "gate sshd[811]: Failed password for ann from 192.0.2.7 port 50022 ssh2\n"},
	{"rfc5424", "", `<165>1 2026-03-02T09:00:01.003Z gate shop 811 ID47 [order@32473 id="7" state="paid"] The order was paid` + "\n"},
	{"logfmt", "", `ts=2026-03-02T09:00:01Z level=error msg="slow, retrying" path=/cart/items status=200 took=250` + "\n"},
	{"zeek", zeek + "#fields\tts\tuid\th\tp\tproto\tservice\tbytes\n#types\ttime\tstring\taddr\tport\tenum\tstring\tcount\n", "1772442001.015046\tCHhAvVGS1DHFjwGM9\t10.0.0.5\t50001\ttcp\t-\t900\n"},
	{"iis", "#Fields: date time c-ip cs-method cs-uri-stem cs-username sc-status\n", "2026-03-02 09:00:01 203.0.113.9 GET /cart/items - 200\n"},
	{"lines", "", "2026-03-02 09:00:01,502 ERROR billing the charge failed for order 7\n"},
}

func endlessLog(header, line string) *Reader {
	lines := &repeated{text: strings.Repeat(line, 1000)}
	return NewReader(io.MultiReader(strings.NewReader(header), lines), Options{Now: testNow})
}

// repeated is endless, but costs next to nothing itself.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func readLines(tb testing.TB, r *Reader, n int) {
	for range n {
		if _, err := r.Next(); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestLogsAllocateNothingForALine(t *testing.T) {
	for _, c := range typicalLines {
		r := endlessLog(c.header, c.line)
		if allocations := testing.AllocsPerRun(1, func() { readLines(t, r, 10_000) }); allocations > 10 {
			t.Errorf("%s: %v allocations", c.name, allocations)
		}
	}
}

// BenchmarkLogsAgainstCSV reports each reader's bytes a second as a multiple of
// CSV's. The readers take turns, so that a busy machine slows them alike.
func BenchmarkLogsAgainstCSV(b *testing.B) {
	readers, spent := make([]*Reader, len(typicalLines)), make([]time.Duration, len(typicalLines))
	for i, c := range typicalLines {
		readers[i] = endlessLog(c.header, c.line)
		readLines(b, readers[i], 1)
	}
	for b.Loop() {
		for i, r := range readers {
			start := time.Now()
			readLines(b, r, 1000)
			spent[i] += time.Since(start)
		}
	}
	rate := func(i int) float64 { return float64(len(typicalLines[i].line)) / spent[i].Seconds() }
	for i := 1; i < len(typicalLines); i++ {
		b.ReportMetric(rate(i)/rate(0), typicalLines[i].name+"/csv")
	}
}

func FuzzAccess(f *testing.F) { fuzzReader(f, Options{Format: Access}) }
func FuzzSyslog(f *testing.F) { fuzzReader(f, Options{Format: Syslog}) }
func FuzzLogfmt(f *testing.F) { fuzzReader(f, Options{Format: Logfmt}) }
func FuzzFields(f *testing.F) { fuzzReader(f, Options{Format: Fields}) }

func FuzzLines(f *testing.F) {
	fuzzReader(f, Options{Format: Lines, Extract: must(ParseExtractor(`(?P<a>\S*)(?P<line>.*)|(?P<a>.)`))})
}

func FuzzMending(f *testing.F) {
	fuzzReader(f, Options{Lenient: true, Dates: DayFirst, Zone: must(ParseZone("America/Toronto"))})
}

// fuzzReader wants valid publications, and skipping to end where it should.
func fuzzReader(f *testing.F, o Options) {
	for _, c := range logs {
		f.Add(c.text)
	}
	for _, text := range plainTexts {
		f.Add(text)
	}
	o.Now, o.NoGzip = testNow, true
	f.Fuzz(func(t *testing.T, text string) {
		skipping := o
		skipping.SkipBad = true
		strict, err := each(text, o)
		all, _ := each(text, skipping)
		for _, record := range slices.Concat(strict, all) {
			if again, err := publication.AppendJSON(nil, []byte(record)); err != nil || string(again) != record {
				t.Fatalf("%q is not validated, compact JSON: %v", record, err)
			}
		}
		// This is what lets --skip resume with --skip-bad an import that stopped without it.
		if o.Format != Sniff && (len(all) < len(strict) || !slices.Equal(all[:len(strict)], strict) || err == nil && len(all) > len(strict)) {
			t.Fatalf("read %q, %v, but with SkipBad %q", strict, err, all)
		}
	})
}

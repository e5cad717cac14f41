package input

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const utf8Mark = "\xef\xbb\xbf"

// hasPrefix waits for no more bytes than it takes to tell.
func hasPrefix(s *source, prefix string) bool {
	for i := range len(prefix) {
		if head := s.peek(i + 1); len(head) <= i || head[i] != prefix[i] {
			return false
		}
	}
	return true
}

var otherFiles = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
	{"\xfd7zXZ", "compressed with xz; unpack it first"},
	{"BZh91AY", "compressed with bzip2; unpack it first"},
	{"PAR1\x15", "a Parquet file; export it as CSV or JSON"},
	{"%PDF-", "a PDF document; publications are JSON, CSV, bracket text or logs"},
}

func unpack(s *source, o *Options) error {
	if hasPrefix(s, "\x1f\x8b") {
		if o.NoGzip {
			return errors.New("this is compressed with gzip; unpack it first")
		}
		unpacked, err := gzip.NewReader(s.detach())
		if err != nil {
			return gzipError(err)
		}
		s.attach(gzipReader{unpacked})
	}
	for _, other := range otherFiles {
		if hasPrefix(s, other.magic) {
			return errors.New("this is " + other.advice)
		}
	}
	return nil
}

type gzipReader struct{ r io.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	if err != nil && !ended(err) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error { return fmt.Errorf("the gzip data is damaged or cut short: %w", err) }

// byteOrderMarks lists UTF-32 first, since one of its marks begins like UTF-16's.
var byteOrderMarks = []struct {
	mark     string
	encoding encoding.Encoding
	family   string
}{
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "utf-32"},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "utf-32"},
	{"\xff\xfe", utf16LE, "utf-16"},
	{"\xfe\xff", utf16BE, "utf-16"},
	{utf8Mark, unicode.UTF8, "utf-8"},
}

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// CheckEncoding reports a name that Options.Encoding does not take.
func CheckEncoding(name string) error {
	_, err := namedEncoding(name)
	return err
}

func namedEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", ""), strings.ReplaceAll(name, "_", "-")} {
		if named, err := htmlindex.Get(spelling); err == nil && named != encoding.Replacement {
			return named, nil
		}
	}
	return nil, fmt.Errorf("%q is not a known encoding; some are utf-8, utf-16le, windows-1252, windows-1251, macintosh, shift_jis, gbk and euc-kr", name)
}

// decodeDeclared decodes a source whose encoding is stated or plain to see, and
// reports whether it was.
func decodeDeclared(s *source, o *Options) (bool, error) {
	declared, err := namedEncoding(o.Encoding)
	if err != nil {
		return false, err
	}
	for _, order := range byteOrderMarks {
		if hasPrefix(s, order.mark) {
			s.consumeInLine(len(order.mark))
			if name, _ := htmlindex.Name(declared); declared != nil && !strings.HasPrefix(name, order.family) {
				o.note("--encoding does nothing here: the byte order mark says that this is %s", strings.ToUpper(order.family))
			}
			declared = order.encoding
			break
		}
	}
	// Every format begins with ASCII or nearly so, which UTF-16 pairs with zeros.
	if head := s.peek(2); declared == nil && len(head) >= 2 && (head[0] == 0) != (head[1] == 0) {
		if declared = utf16LE; head[0] == 0 {
			declared = utf16BE
		}
	}
	// UTF-8 is checked by the parsers; its decoder would hide mistakes.
	if declared != nil && declared != unicode.UTF8 {
		s.attach(transform.NewReader(s.detach(), declared.NewDecoder()))
	}
	return declared != nil, nil
}

var errEncoding = errors.New("the text is not valid UTF-8, and does not look like Windows-1252; " +
	"name its encoding with --encoding, as in windows-1251, shift_jis or gbk")

var errMixedEncodings = errors.New("the text is UTF-8 here, but was not further up; " +
	"save it in one encoding, or name one with --encoding")

// A guessingReader passes ASCII on until the first byte that is not, and then
// decides between UTF-8 and Windows-1252. So the decision may come at any depth
// in a stream, and after it UTF-8 costs nothing.
type guessingReader struct {
	r       io.Reader
	options *Options
	decided bool
	// held begins at the first byte that is not ASCII.
	held source
}

func newGuessingReader(r io.Reader, o *Options) io.Reader { return &guessingReader{r: r, options: o} }

func (g *guessingReader) Read(p []byte) (int, error) {
	if !g.decided && g.held.buffer != nil {
		g.decide()
	}
	n, err := g.r.Read(p)
	if g.decided {
		return n, err
	}
	ascii := asciiPrefix(p[:n])
	if ascii == n {
		return n, err
	}
	g.held = source{r: g.r, buffer: bytes.Clone(p[ascii:n]), err: err}
	return ascii, nil
}

func (g *guessingReader) decide() {
	for !utf8.FullRune(g.held.unread()) {
		if g.held.more() != nil {
			break
		}
	}
	g.decided, g.r = true, g.held.detach()
	if _, size := utf8.DecodeRune(g.held.unread()); size == 1 {
		g.r = transform.NewReader(g.r, &windows1252{options: g.options})
	}
}

func asciiPrefix(text []byte) int {
	i := 0
	for ; i+32 <= len(text); i += 32 {
		block, order := text[i:i+32], binary.LittleEndian // a method value would not be inlined
		if (order.Uint64(block)|order.Uint64(block[8:])|order.Uint64(block[16:])|order.Uint64(block[24:]))&0x8080808080808080 != 0 {
			break
		}
	}
	for i < len(text) && text[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// windows1252 decodes for as long as the text looks Western, with its accents
// scattered among ASCII. Other scripts come in runs, and any bytes would decode,
// so without this check they would turn silently into nonsense.
type windows1252 struct {
	transform.NopResetter
	options *Options
}

const longestWesternRun = 3

func (w *windows1252) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if ascii := asciiPrefix(rest); ascii > 0 {
			n := copy(dst[written:], rest[:ascii])
			if written, read = written+n, read+n; n < ascii {
				return written, read, transform.ErrShortDst
			}
			continue
		}
		n := 1
		for n < len(rest) && n <= longestWesternRun && rest[n] >= utf8.RuneSelf {
			n++
		}
		if n == len(rest) && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		if len(dst)-written < n*utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		if err := checkWestern(rest[:n]); err != nil {
			return written, read, err
		}
		for _, b := range rest[:n] {
			written += utf8.EncodeRune(dst[written:], charmap.Windows1252.DecodeByte(b))
		}
		read += n
		if w.options.first(notedWestern) {
			w.options.note("the text is not UTF-8, so it is read as Windows-1252; --encoding names another")
		}
	}
	return written, read, nil
}

// checkWestern judges a run of bytes that are not ASCII.
func checkWestern(run []byte) error {
	// These begin the UTF-8 of accented letters, punctuation and emoji.
	if utf8.Valid(run) && strings.IndexByte("\xc2\xc3\xc4\xc5\xe2\xf0", run[0]) >= 0 {
		return errMixedEncodings
	}
	if len(run) > longestWesternRun {
		return errEncoding
	}
	for _, b := range run {
		// 0xFF is a letter, but one that is rarer than damage.
		if r := charmap.Windows1252.DecodeByte(b); b == 0xff || r == utf8.RuneError || r < 0xa0 {
			return errEncoding
		}
	}
	return nil
}

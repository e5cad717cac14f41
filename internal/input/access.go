package input

import (
	"fmt"
	"strings"
)

// accessFormat reads the common and combined logs of web servers:
//
//	[vhost] remote ident user [time] "request" status bytes ["referer" "agent"] [extra]
type accessFormat struct{ unescaper }

func (f *accessFormat) appendLine(dst []byte, line string, _ int) ([]byte, error) {
	if data, ok := f.scan(dst, strings.TrimSpace(line)); ok {
		return data, nil
	}
	return nil, fmt.Errorf("expected a line of an access log, found %.40q", line)
}

func (f *accessFormat) scan(dst []byte, line string) ([]byte, bool) {
	// A client chooses its user name, but the server escapes any quote in it.
	end := strings.Index(line, `] "`)
	start := strings.LastIndex(line[:max(end, 0)], " [")
	if start < 0 {
		return nil, false
	}
	dst, ok := f.appendClient(dst, line[:start])
	if !ok {
		return nil, false
	}
	if dst, ok = appendAccessTime(dst, line[start+2:end]); !ok {
		return nil, false
	}
	request, rest, ok := cutQuoted(line[end+2:])
	if ok && !hasShape(rest, " 000 ") && !strings.HasPrefix(rest, " - ") {
		request, rest, ok = cutUnescapedRequest(line[end+2:])
	}
	if !ok {
		return nil, false
	}
	status, rest := cutWord(rest[1:])
	size, rest := cutWord(rest)
	if size != "-" && (size == "" || leadingDigits(size) < len(size)) {
		return nil, false
	}
	if status == "000" { // nginx's, for a request that got no answer
		status = "0"
	}
	dst = appendTyped(appendTyped(f.appendRequest(dst, request), `,"status":`, status), `,"bytes":`, size)
	return f.appendRest(dst, rest)
}

// cutUnescapedRequest is for old servers, which wrote a client's quotes as they came.
func cutUnescapedRequest(text string) (request, rest string, ok bool) {
	for i := 1; i < len(text); i++ {
		if hasShape(text[i:], `" 000 `) {
			return text[1:i], text[i+1:], true
		}
	}
	return "", "", false
}

func (f *accessFormat) appendClient(dst []byte, text string) ([]byte, bool) {
	remote, rest := cutAddresses(text)
	ident, user := cutWord(rest)
	if ident != "-" && strings.IndexByte(user, ' ') >= 0 {
		if !isHost(remote) {
			return nil, false
		}
		dst = appendText(dst, `,"vhost":`, remote)
		remote, rest = cutAddresses(rest)
		if ident, user = cutWord(rest); ident != "-" && strings.IndexByte(user, ' ') >= 0 {
			return nil, false
		}
	}
	if first, _, _ := strings.Cut(remote, ","); !isHost(first) || user == "" {
		return nil, false
	}
	if dst = appendText(dst, `,"remote":`, remote); user != `""` {
		dst = appendText(dst, `,"user":`, f.unescape(user))
	}
	return dst, true
}

// cutAddresses takes an address, or the list that proxies make: "a, b".
func cutAddresses(text string) (addresses, rest string) {
	for i := 1; i < len(text); i++ {
		if text[i] == ' ' && text[i-1] != ',' {
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

// appendAccessTime respells 02/Mar/2026:09:00:01 +0000 as RFC 3339.
func appendAccessTime(dst []byte, text string) ([]byte, bool) {
	if hasShape(text, "0000-00-00T") {
		return appendText(dst, `,"time":`, text), isInstant(text)
	}
	if len(text) < len("02/Mar/2026:") || !hasShape(text, "00/") || !hasShape(text[6:], "/0000") || text[11] != ':' && text[11] != ' ' {
		return nil, false
	}
	year, month, day := wholeNumber(text[7:11]), monthNamed(text[3:]), wholeNumber(text[:2])
	clock, zone, ok := cutClock(text[12:])
	if !ok || month == 0 || !dayExists(year, month, day) {
		return nil, false
	}
	dst = appendDateTime(append(dst, `,"time":"`...), year, month, day, clock)
	switch {
	case zone == "":
	case zone == " +0000":
		dst = append(dst, 'Z')
	case len(zone) == len(" +0000") && (hasShape(zone, " +0000") || hasShape(zone, " -0000")):
		dst = append(append(append(dst, zone[1:4]...), ':'), zone[4:]...)
	default:
		return nil, false
	}
	return append(dst, '"'), true
}

// appendRequest keeps whole what is no request line, such as a TLS greeting.
func (f *accessFormat) appendRequest(dst []byte, request string) []byte {
	method, path := cutWord(request)
	if i := strings.LastIndexByte(path, ' '); i >= 0 && strings.HasPrefix(path[i:], " HTTP/") {
		path = path[:i]
	} else if !strings.HasPrefix(path, "/") {
		path = ""
	}
	if path == "" || !isMethod(method) {
		return appendText(dst, `,"request":`, f.unescape(request))
	}
	return appendText(appendText(dst, `,"method":`, method), `,"path":`, f.unescape(path))
}

func isMethod(word string) bool {
	for i := range len(word) {
		if !isLetter(word[i]) && word[i] != '-' && word[i] != '_' {
			return false
		}
	}
	return word != ""
}

// appendRest reads what follows the size. A quote that is left open means that
// the line was cut short.
func (f *accessFormat) appendRest(dst []byte, rest string) ([]byte, bool) {
	for _, key := range [...]string{`,"referer":`, `,"agent":`} {
		if !strings.HasPrefix(rest, `"`) {
			break
		}
		field, after, ok := cutQuoted(rest)
		if !ok || after != "" && after[0] != ' ' {
			if len(rest) < 2 || !strings.HasSuffix(rest, `"`) {
				return nil, false
			}
			break // its quotes are not escaped, so where it ends is not known
		}
		dst, rest = appendText(dst, key, f.unescape(field)), strings.TrimLeft(after, " ")
	}
	if field, after, ok := cutQuoted(rest); ok && after == "" {
		rest = f.unescape(field)
	}
	return appendText(dst, `,"extra":`, rest), true
}

package link

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	maxURLs                                    = 16
	maxURLBytes, maxTokenBytes, maxFilterBytes = 4 << 10, 4 << 10, 16 << 10
)

// Limits returns the bounds on links, by the names that /v1/capabilities gives them.
func Limits() map[string]int64 {
	return map[string]int64{"links": federation.MaxLinks, "sites": federation.MaxSites, "link_filter_bytes": maxFilterBytes}
}

var directions = []string{federation.Both: client.LinkBoth, federation.Out: client.LinkOut, federation.In: client.LinkIn}

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidRequest, format, args...)
}

// settingsOf checks what an admin asks for. No error repeats the URL or the token.
func (r *Runner) settingsOf(l client.Link) (s federation.Settings, err error) {
	direction := slices.Index(directions, cmp.Or(l.Direction, client.LinkBoth))
	s = federation.Settings{URL: l.URL, Token: strings.TrimSpace(l.Token), Direction: federation.Direction(direction), Send: l.Send, Always: l.Always}
	switch {
	case direction < 0:
		err = invalid(`"direction" is both, out or in, and not %.40q`, l.Direction)
	case len(s.Token) > maxTokenBytes || strings.ContainsFunc(s.Token, func(c rune) bool { return c < ' ' || c == 0x7f }):
		err = invalid(`"token" must be one line, of at most %d bytes`, maxTokenBytes)
	}
	return s, cmp.Or(subscription.CheckName("a link", l.Name), r.checkURLs(l.URL), err, checkFilter("send", l.Send), checkFilter("always", l.Always))
}

func (r *Runner) checkURLs(list string) error {
	urls := urlsOf(list)
	switch {
	case list == "":
		return invalid(`a link needs a "url", the other space's base URL, such as https://centre.example:7470`)
	case len(list) > maxURLBytes || len(urls) > maxURLs:
		return invalid(`"url" may have at most %d URLs, of %d bytes in all`, maxURLs, maxURLBytes)
	}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "80")) {
			return invalid(`"url" must be an http or https URL, such as https://centre.example:7470, or several with commas between`)
		}
		if u.User != nil || strings.ContainsAny(text, "?#") {
			return invalid(`"url" is a base URL, with no password, ? or #; a token goes in "token"`)
		}
		if err := r.options.Rule.CheckHost(u.Hostname()); err != nil {
			return problem.New(problem.WebhookRefused, "a link may dial only where a webhook may: %w", err)
		}
	}
	return nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port != 0
}

func checkFilter(field, text string) error {
	if text == "" {
		return nil
	}
	if len(text) > maxFilterBytes {
		return problem.New(problem.TooLarge, "%q is longer than the limit of %d bytes", field, maxFilterBytes)
	}
	if _, err := access.ParseFilter(text); err != nil {
		return problem.New(problem.InvalidFilter, "%q: %w", field, err)
	}
	return nil
}

package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const example = `{"name": "sensors", "token": "…", "scopes": ["publish"], "filter": "[site, eq, north]"}`

// parseFile reads one JSON object a line. No error quotes the file, where a
// secret may have strayed into any place.
func parseFile(text []byte, fullSecret string) (map[digest]*Principal, error) {
	principals, number := map[digest]*Principal{}, 0
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\uFEFF"))) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		secret, p, err := parseLine(line)
		if _, repeated := principals[digestOf(secret)]; err == nil && (repeated || secret == fullSecret) {
			err = errors.New("this token is already in use")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		principals[digestOf(secret)] = p
	}
	return principals, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}$`)

func parseLine(line []byte) (secret string, p *Principal, err error) {
	var fields struct {
		Name, Token string
		Scopes      []string
		Filter      *string
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	switch {
	case decoder.Decode(&fields) != nil || decoder.InputOffset() != int64(len(line)):
		return "", nil, errors.New("expected one object with no other fields than these: " + example)
	case !validName.MatchString(fields.Name):
		return "", nil, errors.New(`"name" must be 1 to 64 letters, digits and _ - . : and begin with a letter or digit`)
	case !sendable(fields.Token):
		return "", nil, errors.New(`"token" must be text with no control characters, and no space at either end`)
	case fields.Scopes == nil:
		return "", nil, errors.New(`"scopes" is missing; list any of publish, subscribe, watch and admin`)
	}
	scopes, err := parseScopes(fields.Scopes)
	if err != nil || fields.Filter == nil {
		return fields.Token, NewPrincipal(fields.Name, scopes, nil), err
	}
	// A filter that came out empty must not quietly mean everything.
	text := strings.TrimSpace(*fields.Filter)
	if text == "" {
		return "", nil, errors.New(`"filter" is empty; leave it out for a token with no bound`)
	}
	if scopes&Admin != 0 {
		return "", nil, errors.New(`an admin sees everything, so it cannot have a "filter"`)
	}
	filter, err := ParseFilter(text)
	if err != nil {
		return "", nil, fmt.Errorf(`"filter": %w`, err)
	}
	return fields.Token, NewPrincipal(fields.Name, scopes, filter), nil
}

func parseScopes(names []string) (scopes Scope, err error) {
	for i, name := range names {
		var named Scope
		for scope := range scopeNames {
			if scopeNames[scope] == name {
				named = scope
			}
		}
		if named == 0 {
			return 0, fmt.Errorf("scope %d is not publish, subscribe, watch or admin", i+1)
		}
		scopes |= named
	}
	return scopes, nil
}

// sendable reports whether a secret survives the trip in a header.
func sendable(secret string) bool {
	return secret != "" && secret == strings.TrimSpace(secret) && !strings.ContainsFunc(secret, unicode.IsControl)
}

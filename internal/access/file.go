package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/limit"
)

const example = `{"name": "sensors", "token": "…", "scopes": ["publish"], "filter": "[site, eq, north]"}`

// parseFile reads one JSON object a line. No error quotes the file, where a
// secret may have strayed into any place.
func parseFile(text []byte, fullSecret string) (principals []*Principal, _ error) {
	seen, number := map[string]bool{}, 0
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\uFEFF"))) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		secret, p, err := parseLine(line)
		if err == nil && (seen[secret] || secret == fullSecret) {
			err = errors.New("this token is already in use")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		p.secret, seen[secret] = digestOf(secret), true
		principals = append(principals, p)
	}
	return principals, nil
}

// defaultSpace is the one in which a line works if it names none.
const defaultSpace = "default"

var validSpace = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

func parseLine(line []byte) (secret string, p *Principal, err error) {
	var fields struct {
		Grant
		Token  string
		Spaces []string
		Limits struct {
			Limits
			HoldingBytes json.RawMessage `json:"holding_bytes"`
		} `json:"limits"`
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&fields) != nil || decoder.InputOffset() != int64(len(line)) {
		return "", nil, errors.New(`expected one object with no other fields than "limits", "spaces" and these: ` + example)
	}
	fields.Grant.Limits = fields.Limits.Limits
	if size := string(fields.Limits.HoldingBytes); size != "" && size != "null" {
		if fields.Grant.Limits.HoldingBytes, err = limit.ParseBytes(strings.Trim(size, `"`)); err != nil {
			return "", nil, errors.New(`"holding_bytes" must be a number of bytes, or a size in quotes such as "64MiB"`)
		}
	}
	if fields.Spaces == nil {
		fields.Spaces = []string{defaultSpace}
	}
	switch nameErr := CheckName("name", fields.Name); {
	case nameErr != nil:
		return "", nil, nameErr
	case !sendable(fields.Token):
		return "", nil, errors.New(`"token" must be text with no control characters, and no space at either end`)
	case len(fields.Spaces) == 0 || slices.ContainsFunc(fields.Spaces, func(name string) bool { return !validSpace.MatchString(name) }):
		return "", nil, errors.New(`"spaces" must list names of spaces, such as ["default", "eu"]`)
	}
	if p, err = fields.principal(); err != nil {
		return "", nil, err
	}
	p.spaces = fields.Spaces
	return fields.Token, p, nil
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
			return 0, fmt.Errorf("scope %d is not publish, subscribe, watch, link or admin", i+1)
		}
		scopes |= named
	}
	return scopes, nil
}

// sendable reports whether a secret survives the trip in a header.
func sendable(secret string) bool {
	return secret != "" && secret == strings.TrimSpace(secret) && !strings.ContainsFunc(secret, unicode.IsControl)
}

package diagnose

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/tidings/tidings/internal/prose"
)

// nearestName finds the attribute that a name was probably meant for: one spelt
// nearly so, one like it deeper down, or one that it is a part of.
func nearestName(name string, names []string) string {
	if near := nearest(name, names); near != "" {
		return near
	}
	lastSteps := make([]string, len(names))
	for i, candidate := range names {
		lastSteps[i] = lastStep(candidate)
	}
	if near := nearest(lastStep(name), lastSteps); near != "" {
		return names[slices.Index(lastSteps, near)]
	}
	if part := string(letters(name)); len(part) >= 4 {
		for _, candidate := range names {
			if strings.Contains(string(letters(candidate)), part) {
				return candidate
			}
		}
	}
	return ""
}

func lastStep(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// nearest returns the candidate that is a slip of the fingers away from text, or
// "". Case, accents and punctuation count for nothing.
func nearest(text string, candidates []string) (near string) {
	const longest = 200
	if len(text) > longest {
		return ""
	}
	wanted := letters(text)
	least := min(len(wanted)/3, 2) + 1
	for _, candidate := range candidates {
		if len(candidate) > longest {
			continue
		}
		if distance := prose.EditDistance(string(wanted), string(letters(candidate))); distance < least {
			near, least = candidate, distance
		}
	}
	return near
}

func letters(text string) (kept []rune) {
	for _, r := range norm.NFKD.String(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			kept = append(kept, unicode.ToLower(r))
		}
	}
	return kept
}

package cli

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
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
		if distance := editDistance(wanted, letters(candidate)); distance < least {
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

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, last, row = last, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			if row[j] = min(last[j], row[j-1], last[j-1]) + 1; a[i-1] == b[j-1] {
				row[j] = last[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

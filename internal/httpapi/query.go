package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// parseQuery takes a semicolon as it stands, since a filter may end with one.
func parseQuery(r *http.Request) (url.Values, error) {
	return url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
}

func checkQuery(r *http.Request, known []string) error {
	query, err := parseQuery(r)
	if err != nil {
		return invalid("the query cannot be read: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return invalid("the parameter %.80q is not known; %s", name, hint(name, known))
		}
		if len(query[name]) > 1 && name != "label" {
			return invalid("the parameter %q appears twice", name)
		}
	}
	return nil
}

// queryOf returns the parameters of a request that has passed checkQuery.
func queryOf(r *http.Request) url.Values {
	query, _ := parseQuery(r)
	return query
}

const defaultPage, largestPage = 100, 10_000

// pageLimit cuts a larger limit down, since `next` leads to the rest.
func pageLimit(query url.Values) (int, error) {
	text := query.Get("limit")
	if text == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, invalid(`"limit" must be a whole number from 1, not %.40q`, text)
	}
	return min(limit, largestPage), nil
}

// pageBytes is about the largest page of a list, whatever its limit.
const pageBytes = 16 << 20

// fitting returns how many of the items fit in a page, which is at least one of any.
func fitting[T any](items []T, size func(*T) int) int {
	total := 0
	for i := range items {
		if total += size(&items[i]); total > pageBytes && i > 0 {
			return i
		}
	}
	return len(items)
}

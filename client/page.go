package client

import (
	"iter"
	"net/url"
	"strconv"
)

const largePage = 1000

func pageQuery(after string, limit int) string {
	query := url.Values{}
	if after != "" {
		query.Set("after", after)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return "?" + query.Encode()
}

func everyPage[T any](fetch func(after string) (items []T, next *string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := new(string); after != nil; {
			items, next, err := fetch(*after)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			after = next
		}
	}
}

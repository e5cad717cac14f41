package workload

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// Write saves subs.txt, events.jsonl and expected.json in a folder and, where
// the workload has those forms, subs.jsonl and events.txt.
func (w *Workload) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	expected := w.Expected(len(w.Events))
	err := errors.Join(
		writeLines(dir, "subs.txt", w.Subscriptions, func(s Subscription) string { return s.Text }),
		writeLines(dir, "events.jsonl", w.Events, func(e []byte) string { return string(e) }),
		writeLines(dir, "expected.json", []Totals{expected}, func(t Totals) string {
			return fmt.Sprintf(`{"subscriptions":%d,"events":%d,"matches":%d,"checksum":%d}`,
				len(w.Subscriptions), len(w.Events), t.Matches, t.Checksum)
		}))
	if w.Subscriptions[0].Predicates != nil {
		err = errors.Join(err, writeLines(dir, "subs.jsonl", w.Subscriptions, func(s Subscription) string {
			return "[" + join(s.Predicates, jsonPredicate) + "]"
		}))
	}
	if w.brackets != nil {
		err = errors.Join(err, writeLines(dir, "events.txt", w.brackets, func(line string) string { return line }))
	}
	return err
}

func writeLines[T any](dir, name string, items []T, format func(T) string) error {
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for _, item := range items {
		fmt.Fprintln(out, format(item))
	}
	return errors.Join(out.Flush(), file.Close())
}

func join[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, ",")
}

func jsonPair(p pair) string { return jsonValue(p.attr) + ":" + jsonValue(p.val) }
func textPair(p pair) string { return "[" + p.attr + "," + textValue(p.val) + "]" }

func jsonPredicate(p Predicate) string {
	return `["` + p.Attr + `","` + p.Op + `",` + jsonValue(p.Value) + "]"
}

func textPredicate(p Predicate) string {
	return "[" + p.Attr + "," + p.Op + "," + textValue(p.Value) + "]"
}

func jsonValue(v any) string {
	if s, ok := v.(string); ok {
		return string(publication.AppendString(nil, s))
	}
	return textValue(v)
}

func textValue(v any) string {
	switch v := v.(type) {
	case string:
		return publication.Quote(v)
	case int:
		return strconv.Itoa(v)
	default:
		return strconv.FormatFloat(v.(float64), 'f', 4, 64)
	}
}

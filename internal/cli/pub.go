package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
)

// batchBytes is large enough to make a request's cost small, and leaves room
// under the broker's limit for one more publication of any size.
const batchBytes = 4 << 20

type pubFlags struct {
	connection
	input inputFlags
	file  string
	skip  int
}

func (a *app) pubCommand() *cobra.Command {
	var f pubFlags
	command := &cobra.Command{
		Use:     "pub [PUBLICATION]",
		Aliases: []string{"publish"},
		Short:   "Publish an argument, a file or standard input",
		Long: `Publish JSON, JSON Lines, CSV, bracket text or a log, of any size. Batches are
retried safely, so none is stored twice, and a pipe's lines are sent as they come.

Bad data stops the import. The message says which line is wrong, how many
records were stored, and how to resume. --skip-bad goes on instead.`,
		Example: `  tidings pub '[class, accident] [city, Toronto] [severity, 3]'
  tidings pub '{"class": "order", "id": 17}'
  tidings pub --file incidents.csv
  tidings pub --file earthquakes.json --records features
  tidings pub --file auth.log --extract 'for (?P<user>\S+) from (?P<ip>\S+)'
  tail -f app.jsonl | tidings pub --skip-bad`,
		Args: arguments("[PUBLICATION]"),
		RunE: f.run(func(ctx context.Context, broker *client.Client, args []string) error {
			return a.pub(ctx, broker, &f, args)
		}),
	}
	command.Flags().StringVarP(&f.file, "file", "f", "", "read the publications from `FILE`")
	command.Flags().Var(parsed(&f.skip, parseCount), "skip", "pass over the first `N` good records, to resume an import")
	addInputFlags(command, &f.input)
	f.addFlags(command.Flags())
	return command
}

func (a *app) pubSource(ctx context.Context, file string, args []string) (*source, error) {
	switch {
	case len(args) == 0:
		return a.openSource(ctx, file)
	case file != "":
		return nil, mistake("give a publication or --file, not both")
	case args[0] == "-" || namesFile(args[0]) || dataFileName.MatchString(args[0]):
		return a.openSource(ctx, args[0])
	}
	return argumentSource(ctx, args[0]), nil
}

// dataFileName finds an argument that is meant as a file, even if there is none.
var dataFileName = regexp.MustCompile(`(?i)^[^[{\n]*\.(csv|tsv|txt|log|json|jsonl|ndjson|gz)$`)

// namesFile reports whether an argument that is no publication is a file's name.
func namesFile(argument string) bool {
	_, err := os.Stat(argument)
	return err == nil && !strings.ContainsAny(argument[:1], "[{")
}

func (a *app) pub(ctx context.Context, broker *client.Client, f *pubFlags, args []string) error {
	from, err := a.pubSource(ctx, f.file, args)
	if err != nil {
		return err
	}
	defer from.close()
	// A batch that is under way must be answered, or what was stored is unknown.
	u := &upload{ctx: context.WithoutCancel(ctx), broker: broker}
	bar := a.newProgress()
	from.onLinger = u.flush
	if !isTerminal(a.stdin) || from.size >= 0 {
		from.onRead = func() { bar.show(counted(u.stored.Count, "publication")+" stored", from.done, from.size) }
	}
	read, err := u.copyFrom(from, a.publications(from, f.input), f.skip)
	bar.clear()
	switch {
	case errors.Is(err, context.Canceled):
		a.note("Interrupted. %s", u.resumption(f.skip))
		return err
	case err != nil && u.stored.Count == 0 && u.inDoubt == 0 && (neverSent(err) || from.name == argumentName):
		return err
	case err != nil:
		return advise(err, "%s", u.resumption(f.skip))
	case read < f.skip:
		return fmt.Errorf("%s has only %s, fewer than --skip passes over", from.name, counted(read, "record"))
	case read == 0 && from.name == argumentName:
		return errors.New(`the argument holds no publication; write one as '[city, Toronto]' or '{"city": "Toronto"}'`)
	case u.stored.Count == 0:
		a.warn("%s holds no publications to send", from.name)
		return a.result(u.stored, "Published nothing.")
	case u.stored.Count == 1:
		return a.result(u.stored, "Published at position %d.", u.stored.First)
	}
	return a.result(u.stored, "Published %s, at positions %d to %d.", counted(u.stored.Count, "record"), u.stored.First, u.stored.Last)
}

// An upload sends batches in order, and fills each while the one before it is
// on its way.
type upload struct {
	ctx    context.Context
	broker *client.Client

	filling, sending batch
	answer           chan answer // nil unless a batch is on its way
	stored           client.Published
	// inDoubt counts the records of a batch that got no answer.
	inDoubt int
	// fitsBytes is the size of request that got through after a 413, or 0.
	fitsBytes int
}

type batch struct {
	lines []byte
	count int
}

type answer struct {
	// published is what was stored of a batch. After it came the records of the request that failed.
	published client.Published
	failed    int
	err       error
}

// copyFrom returns the number of records read, those skipped included.
func (u *upload) copyFrom(from *source, records *input.Reader, skip int) (int, error) {
	for read := 0; ; read++ {
		data, err := records.Next()
		if err != nil {
			return read, u.stop(from, err)
		}
		if read < skip {
			continue
		}
		u.filling.lines = append(append(u.filling.lines, data...), '\n')
		if u.filling.count++; len(u.filling.lines) >= batchBytes {
			if err := u.send(); err != nil {
				return read, err
			}
		}
	}
}

// stop ends the upload. Bad data in the first batch stores nothing, so a small
// input is all or none; after that, all that came before it is stored.
func (u *upload) stop(from *source, cause error) error {
	if errors.Is(cause, io.EOF) {
		return u.flush()
	}
	_, sendFailed := errors.AsType[interruption](cause)
	if begun := u.answer != nil || u.stored.Count > 0; begun && !sendFailed {
		if err := u.flush(); err != nil {
			return err
		}
	}
	return from.blame(cause)
}

func (u *upload) flush() error {
	if err := u.send(); err != nil {
		return err
	}
	return u.wait()
}

func (u *upload) send() error {
	if err := u.wait(); err != nil || u.filling.count == 0 {
		return err
	}
	u.sending, u.filling = u.filling, batch{lines: u.sending.lines[:0]}
	lines, answered := u.sending.lines, make(chan answer, 1)
	u.answer = answered
	go func() { answered <- u.publish(lines) }()
	return nil
}

// publish stores a batch, in several requests if a proxy finds it too large.
func (u *upload) publish(lines []byte) (got answer) {
	for len(lines) > 0 {
		part := leadingLines(lines, u.fitsBytes)
		published, rest, err := u.broker.PublishLines(u.ctx, part)
		if err != nil {
			got.failed, got.err = bytes.Count(part, []byte("\n")), err
			break
		}
		stored := len(part) - len(rest)
		if len(rest) > 0 {
			// One short line before a long one says nothing of the limit.
			u.fitsBytes = max(stored, len(part)/16)
		}
		got.published, lines = joinPublished(got.published, published), lines[stored:]
	}
	return got
}

// leadingLines returns as many lines as fit in maxBytes, and at least one. With 0, all fit.
func leadingLines(lines []byte, maxBytes int) []byte {
	if maxBytes == 0 || maxBytes >= len(lines) {
		return lines
	}
	return lines[:1+max(bytes.LastIndexByte(lines[:maxBytes], '\n'), bytes.IndexByte(lines, '\n'))]
}

func joinPublished(earlier, later client.Published) client.Published {
	return client.Published{Count: earlier.Count + later.Count, First: cmp.Or(earlier.First, later.First), Last: max(earlier.Last, later.Last)}
}

func (u *upload) wait() error {
	if u.answer == nil {
		return nil
	}
	got := <-u.answer
	if u.answer, u.stored = nil, joinPublished(u.stored, got.published); got.err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*client.Problem](got.err)
	refused = refused && (refusal.Status < http.StatusInternalServerError || refusal.Status == http.StatusInsufficientStorage)
	if !refused && !neverSent(got.err) {
		u.inDoubt = got.failed
	}
	if refused && refusal.Status == http.StatusRequestEntityTooLarge && refusal.Code == "" {
		return fmt.Errorf("%w, even to one record alone; raise the proxy's limit, which in nginx is client_max_body_size", got.err)
	}
	return got.err
}

// resumption says what was stored, and how to go on from there.
func (u *upload) resumption(skipped int) string {
	done, stored := skipped+u.stored.Count, "Stored "+counted(u.stored.Count, "record")
	switch {
	case u.inDoubt > 0:
		return fmt.Sprintf("%s; the next %d got no answer, and are stored all or none. Look with \"tidings query\" after position %d, "+
			"then resume with --skip %d if they are missing, or --skip %d.", stored, u.inDoubt, u.stored.Last, done, done+u.inDoubt)
	case done == 0:
		return "Nothing was stored (0 records), so the same command can be run again."
	}
	return fmt.Sprintf("%s. To resume after them, run the same command with --skip %d.", stored, done)
}

package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitMistake = 2
)

// A mistakeError is a mistake in the command, as opposed to a failure to do it.
type mistakeError struct{ error }

func (m mistakeError) Unwrap() error { return m.error }

func mistake(format string, args ...any) error { return mistakeError{fmt.Errorf(format, args...)} }

// An advisedError has a further line, which says what to do about it.
type advisedError struct {
	error
	advice string
}

func (e advisedError) Unwrap() error { return e.error }

func advise(err error, format string, args ...any) error {
	return advisedError{err, fmt.Sprintf(format, args...)}
}

// finish reports how a command ended, and returns the exit status.
func (a *app) finish(command *cobra.Command, err error) int {
	switch {
	case err == nil || isClosedPipe(err):
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitFailure
	}
	a.stderr.printf("%s %s\n", a.stderr.paint(red, "tidings:"), harmlessLines(strings.TrimSpace(err.Error())))
	if advised, ok := errors.AsType[advisedError](err); ok {
		a.note("%s", advised.advice)
	}
	var code problem.Code
	if refusal, ok := errors.AsType[*client.Problem](err); ok {
		code = problem.Code(refusal.Code)
	}
	switch _, mistaken := errors.AsType[mistakeError](err); {
	case !a.understood:
		a.note("See %q.", command.CommandPath()+" --help")
		return exitMistake
	case mistaken || code == problem.InvalidFilter || code == problem.InvalidRequest:
		return exitMistake
	case isUntrusted(err):
		a.note("If that is the broker's own certificate, trust it with --tls-ca FILE or TIDINGS_TLS_CA.")
	case errors.Is(err, client.ErrUnreachable):
		a.note(`Is a broker running? Start one with "tidings serve", or name yours with --server or TIDINGS_SERVER.`)
	case code == problem.Unauthorized:
		a.note("Give the broker's token with --token or TIDINGS_TOKEN.")
	}
	return exitFailure
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	return untrusted
}

// neverSent reports whether a request failed before any broker could read it.
func neverSent(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return badCertificate || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, client.ErrUnreachable)
}

// errClosedPipe stands for a write to standard output that nobody will read. A
// broken connection to a broker has the same errno, and is a failure.
var errClosedPipe = errors.New("standard output is closed")

func isClosedPipe(err error) bool { return errors.Is(err, errClosedPipe) }

func outputError(err error) error {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE),
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)):
		return errClosedPipe
	}
	return fmt.Errorf("write the output: %w", err)
}

// arguments checks a command's arguments by their names. Those in square
// brackets may be left out.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q; put a filter or a publication in single quotes, so that it is one argument", args[len(names)])
		}
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		return nil
	}
}

// parseFilter checks a filter here, so that a mistake needs no broker to show.
func parseFilter(text string) (*language.Pattern, error) {
	pattern, err := language.Parse(text)
	switch {
	case err == nil:
		return pattern, nil
	case namesFile(text):
		return nil, mistake("expected a filter, such as '[city, eq, Toronto]', but %s is a file; the filter comes first", text)
	}
	return nil, mistake("in the filter at %w", err)
}

package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

const defaultServer = "http://127.0.0.1:7470"

// A connection holds the flags that reach a broker.
type connection struct {
	servers []string
	token   string
	space   string
	roots   *x509.CertPool
	// onWarning, if set, gets the broker's warnings.
	onWarning func(client.Warning)
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVarP(&c.servers, "server", "s", []string{defaultServer}, "the broker's `URL`; for a cluster, several with commas between")
	flags.StringVar(&c.token, "token", "", "the broker's `TOKEN`, if it has one")
	flags.Var(parsed(&c.space, parseSpaceName), "space", "use the space of this `NAME` (default: that of the URL, or the space default)")
	flags.Var(parsed(&c.roots, readRoots), "tls-ca", "trust the certificates in this PEM `FILE`, in place of the system's")
	flags.Lookup("server").DefValue = defaultServer // not as a list, in brackets
}

func readRoots(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds no certificate in PEM form")
	}
	return roots, nil
}

// run makes a command's function of one that needs a client.
func (c *connection) run(do func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		broker, err := c.connect()
		if err != nil {
			return err
		}
		return do(command.Context(), broker, args)
	}
}

func (c *connection) connect() (*client.Client, error) {
	options := []client.Option{client.WithToken(c.token), client.WithSpace(c.space), client.WithWarnings(c.onWarning)}
	if c.roots != nil {
		options = append(options, client.WithTLS(&tls.Config{RootCAs: c.roots, MinVersion: tls.VersionTLS12}))
	}
	broker, err := client.New(strings.Join(c.servers, ","), options...)
	if err != nil {
		return nil, mistake("--server: %w", err)
	}
	return broker, nil
}

// A parsedValue is a flag that is checked as it is set, so that a bad one is a
// mistake in the command.
type parsedValue[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func parsed[T any](target *T, parse func(string) (T, error)) pflag.Value {
	return &parsedValue[T]{target: target, parse: parse}
}

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(text)
	return err
}

func (v *parsedValue[T]) String() string { return v.text }

func (v *parsedValue[T]) Type() string { return "string" }

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("expected a whole number, 0 or more")
	}
	return n, nil
}

// parseFilled refuses empty text, such as an unset variable leaves, where that would lift a restriction.
func parseFilled(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it must not be empty")
	}
	return text, nil
}

func parsePerSecond(text string) (float64, error) {
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, errors.New("expected how many a second, such as 100 or 0.5")
	}
	return rate, nil
}

func parseSpan(text string) (time.Duration, error) {
	span, err := publication.ParseDuration(text)
	if err == nil && span < 0 {
		err = errors.New("expected a duration that is not negative")
	}
	return span, err
}

func parseBound(text string) (string, error) {
	_, err := subscription.ParseBound(text)
	return text, err
}

func parseLevel(text string) (client.Level, error) {
	_, err := subscription.ParseLevel(text)
	return client.Level(text), err
}

// addRangeFlags adds --from and --until, whose defaults are said in words.
func addRangeFlags(command *cobra.Command, from, until *string, fromDefault, untilDefault string) {
	command.Flags().Var(parsed(from, parseBound), "from", "start at `T`: earliest, now, an instant, -15m or @41 (default "+fromDefault+")")
	command.Flags().Var(parsed(until, parseBound), "until", "end at `T`, which is included (default "+untilDefault+")")
	suggest(command, "from", "earliest", "now")
	suggest(command, "until", "now")
}

// suggest gives shell completion the usual values of a flag.
func suggest(command *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

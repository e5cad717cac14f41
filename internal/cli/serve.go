package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/server"
)

const defaultData = "./tidings-data"

type serveFlags struct {
	server.Options
	cluster      broker.Cluster
	allowWebhook []string
	logLevel     slog.Level
	logJSON      bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker, with its HTTP API, its console and WS-Notification on one address.
MQTT clients connect there by WebSocket, at /mqtt, or by TCP at --mqtt-listen.

On loopback it needs no token. Any other address needs --token or --token-file,
and so does --behind-proxy. SIGHUP reloads the token file and the certificate.
SIGTERM or Ctrl-C lets the requests under way finish, and exits.`,
		Example: `  tidings serve
  tidings serve --mqtt-listen 127.0.0.1:1883
  tidings serve --data /var/lib/tidings --retain 30d --max-bytes 50GB
  tidings serve --listen :7470 --token-file tokens --tls-cert cert.pem --tls-key key.pem`,
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), &f) },
	}
	f.add(command.Flags())
	suggest(command, "log-level", "debug", "info", "warn", "error")
	suggest(command, "log-format", "text", "json")
	return command
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	f.Broker.Retain = 7 * 24 * time.Hour
	flags.StringVar(&f.Broker.Dir, "data", defaultData, "keep everything in the folder `DIR`")
	flags.StringVar(&f.Listen, "listen", server.DefaultListen, "serve on `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&f.MQTTListen, "mqtt-listen", "", "also serve MQTT on `HOST:PORT`, such as 127.0.0.1:1883")
	flags.Var(parsed(&f.PublicURL, parsePublicURL), "public-url", "the `URL` at which clients reach the broker through a proxy, with any path")
	flags.BoolVar(&f.BehindProxy, "behind-proxy", false, "treat callers as remote even on loopback: need a token, and keep webhooks to public addresses")
	flags.Var(parsed(&f.Broker.Site, func(name string) (string, error) { return name, broker.CheckSite(name) }),
		"site", "the `NAME` by which linked brokers know this one (default the last one given, or a random one)")
	flags.Var(parsed(&f.Broker.Retain, parseSpan), "retain", "keep publications for this `DURATION`, or with 0 for ever (default 7d)")
	flags.Var(parsed(&f.Broker.MaxBytes, limit.ParseBytes), "max-bytes", "refuse publications once the journal has this `SIZE`, such as 50GB (default no limit)")

	flags.StringVar(&f.Token, "token", "", "require a token, and give this `TOKEN` full access; TIDINGS_TOKEN hides it from ps")
	flags.StringVar(&f.TokenFile, "token-file", "", "require a token, and read further ones, with their scopes, from `FILE`")
	flags.BoolVar(&f.Insecure, "insecure", false, "need no token, on any address and under any host name")
	flags.StringSliceVar(&f.AllowOrigin, "allow-origin", nil, "let the pages of the site at this `URL` call the broker, or of several with commas between")
	flags.StringVar(&f.CertFile, "tls-cert", "", "serve HTTPS, and MQTT over TLS, with the certificate in this PEM `FILE`")
	flags.StringVar(&f.KeyFile, "tls-key", "", "the PEM `FILE` of the certificate's key")
	flags.StringSliceVar(&f.allowWebhook, "allow-webhook", nil, "let webhooks and links call this private `CIDR` range, or several with commas between")
	flags.Var(parsed(&f.LinkRoots, readRoots), "link-ca", "have links trust the certificates in this PEM `FILE`, in place of the system's")

	flags.StringVar(&f.cluster.Node, "node", "", "be the member of a cluster with this `NAME`")
	flags.StringVar(&f.cluster.Listen, "cluster-listen", "", "the `HOST:PORT` on which the other members reach this one")
	flags.StringSliceVar(&f.cluster.Peers, "peers", nil, "the cluster address of every member, this one included, three or more, as `ADDR,ADDR,ADDR`")
	flags.StringVar(&f.cluster.Secret, "cluster-secret", "", "the `SECRET` that the members share, which also encrypts their traffic")

	flags.Var(parsed(&f.Connections, parseCount), "max-connections", fmt.Sprintf("serve `N` connections at once (default %d)", limit.DefaultConnections))
	flags.Var(parsed(&f.InFlightBytes, limit.ParseBytes), "max-in-flight",
		fmt.Sprintf("the `SIZE` of the request bodies that are held at once (default %dMiB, or less on a member with little memory)", limit.DefaultInFlightBytes>>20))
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "log from this `LEVEL` up: debug, info, warn or error")
	flags.Var(parsed(&f.logJSON, parseLogFormat), "log-format", "log in this `FORMAT`: text or json (default text)")
}

func (a *app) serve(ctx context.Context, f *serveFlags) (err error) {
	if f.Broker.Dir == "" {
		return mistake("--data needs a folder")
	}
	if f.AllowWebhook, err = parseRanges(f.allowWebhook); err != nil {
		return mistake("--allow-webhook: %w", err)
	}
	if c := &f.cluster; c.Node != "" || c.Listen != "" || c.Peers != nil || c.Secret != "" {
		for i, peer := range c.Peers {
			c.Peers[i] = strings.TrimSpace(peer)
		}
		if err := c.Check(); err != nil {
			return mistake("%w", inTermsOfFlags(err))
		}
		f.Broker.Cluster = c
	}
	f.Logger, f.Version = f.newLogger(a.stderr), buildVersion()
	f.Broker.MemoryBytes = memoryLimit()
	tuneRuntime(f.Logger)
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)

	s, err := server.Start(ctx, f.Options)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil // it was told to stop while it waited
	case problem.Is(err, problem.InvalidRequest):
		return mistake("%w", err)
	case errors.Is(err, syscall.EADDRINUSE) && errors.Is(err, server.ErrMQTTListen):
		return advise(err, "Is another MQTT broker running? Choose another address with --mqtt-listen.")
	case errors.Is(err, syscall.EADDRINUSE):
		return advise(err, "Is a broker running already? Choose another address with --listen.")
	case err != nil:
		return inTermsOfFlags(err)
	}
	go reloadOn(hangUps, s, f.Logger)
	addresses := []any{"url", s.URL()}
	if s.MQTTURL() != "" {
		addresses = append(addresses, "mqtt", s.MQTTURL())
	}
	f.Logger.Info("ready", addresses...)
	if a.stderr.terminal && !f.logJSON {
		a.stderr.printf("\nTidings is running. Its console is at %s, and Ctrl-C stops it.\n", a.stderr.paint(bold, s.URL()))
	}
	return s.Wait(ctx)
}

func reloadOn(signals <-chan os.Signal, s *server.Server, logger *slog.Logger) {
	for range signals {
		if err := s.Reload(); err != nil {
			logger.Error("reload failed; what could not be read stays as it was", "error", err)
		} else {
			logger.Info("reloaded")
		}
	}
}

func (f *serveFlags) newLogger(out *screen) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.logLevel}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

func parseLogFormat(text string) (isJSON bool, err error) {
	if text != "text" && text != "json" {
		return false, errors.New("expected text or json")
	}
	return text == "json", nil
}

func parsePublicURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("expected a URL such as https://events.example.com")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func parseRanges(texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a range, such as 10.0.0.0/8", text)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

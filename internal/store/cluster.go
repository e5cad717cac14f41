package store

import (
	"cmp"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// ClusterSize is the fewest members of a cluster, and how many hold each space.
const ClusterSize = 3

// Patience is how long a member waits for the others before it refuses requests.
const Patience = 4 * time.Second

const (
	clusterName = "tidings"
	// noPort cannot be listened on or dialled.
	noPort = 65536
)

// A Cluster says how a node finds the others.
type Cluster struct {
	// Node is this member's name, which never changes.
	Node string
	// Listen is where the others connect. Peers holds every member's address as
	// this one reaches it, its own included; no other address is ever dialled.
	Listen string
	Peers  []string
	// Secret is the same on all members. Their TLS key is derived from it.
	Secret string
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// A SettingError says what is wrong with one field of a Cluster.
type SettingError struct {
	// Setting is the name of the field.
	Setting string
	// Problem goes on from that name to make a sentence. It is empty if the
	// setting is missing.
	Problem string
}

func (e *SettingError) Error() string {
	return fmt.Sprintf("the cluster setting %s %s", e.Setting, cmp.Or(e.Problem, "is missing"))
}

func badSetting(setting, format string, args ...any) error {
	return &SettingError{setting, fmt.Sprintf(format, args...)}
}

func checkNodeName(name string) error {
	if !nodeName.MatchString(name) {
		return badSetting("Node", "takes a name of 1 to 64 letters, digits, '_', '-' and '.', not %q", name)
	}
	return nil
}

// Check returns a *SettingError if a member could not start with these settings.
func (c *Cluster) Check() error {
	switch {
	case c.Node == "":
		return &SettingError{Setting: "Node"}
	case c.Listen == "":
		return &SettingError{Setting: "Listen"}
	case len(c.Peers) == 0:
		return &SettingError{Setting: "Peers"}
	case c.Secret == "":
		return &SettingError{Setting: "Secret"}
	}
	if _, _, ok := splitAddress(c.Listen); !ok {
		return badSetting("Listen", "takes a host and a fixed port, such as 10.0.0.1:7471, not %q", c.Listen)
	}
	for i, peer := range c.Peers {
		if host, _, ok := splitAddress(peer); !ok || host == "" {
			return badSetting("Peers", "takes hosts with ports, such as 10.0.0.1:7471, not %q", peer)
		}
		if slices.Contains(c.Peers[:i], peer) {
			return badSetting("Peers", "names %s twice", peer)
		}
	}
	if len(c.Peers) < ClusterSize {
		return badSetting("Peers", "takes the addresses of all members, %d or more, this one included, and has %d", ClusterSize, len(c.Peers))
	}
	return checkNodeName(c.Node)
}

func splitAddress(address string) (host string, port int, ok bool) {
	host, digits, _ := net.SplitHostPort(address) // without a port, digits is empty
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, int(number), err == nil && number > 0
}

// configure turns the options of a standalone store into a member's.
func (c *Cluster) configure(o *server.Options, admitsMembers func() bool) error {
	config, err := tlsFromSecret(c.Secret)
	if err != nil {
		return fmt.Errorf("derive a key from the cluster's secret: %w", err)
	}
	guardGrowth(config, len(c.Peers) > ClusterSize, admitsMembers)
	o.Tags.Add(MemberTag(MemberID(c.Node)))
	// With DontListen the routes never start. They do once listening for clients
	// has been tried, so it is tried where it must fail.
	o.ServerName, o.DontListen, o.Host, o.Port = c.Node, false, "127.0.0.1", noPort
	// Reads stay on this node's replica: they never wait for a dead node, and
	// damage stops the node that has it.
	local := &server.SubjectPermission{Deny: []string{DirectGetPrefix + "*"}}
	host, port, _ := splitAddress(c.Listen)
	o.Cluster = server.ClusterOpts{
		Name: clusterName, Host: host, Port: port, PoolSize: -1,
		// Members would otherwise also dial the addresses that they hear of.
		Advertise: net.JoinHostPort(o.Host, strconv.Itoa(noPort)), NoAdvertise: true,
		TLSConfig: config, TLSTimeout: 5, AuthTimeout: 5,
		PingInterval: 2 * time.Second, MaxPingsOut: 3, WriteDeadline: 10 * time.Second,
		Permissions: &server.RoutePermissions{Import: local, Export: local},
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	for _, peer := range c.Peers {
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
	return nil
}

// tlsFromSecret gives all who know the secret the same key, and trusts only that.
func tlsFromSecret(secret string) (*tls.Config, error) {
	const rounds = 200_000 // whoever can connect sees the public key, and can guess at leisure
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("tidings cluster 1"), rounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{clusterName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	encoded, err := x509.CreateCertificate(nil, template, template, key.Public(), key) // Ed25519 draws nothing at random
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: clusterName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

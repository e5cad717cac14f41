//go:build unix

package server_test

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/server"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMain(m *testing.M) { process.Main(m, cli.Main) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pidOf(b *process.Broker) int {
	return must(strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(b.Log())[1]))
}

// fails runs a command that must exit with status 1, and say why.
func fails(t *testing.T, why string, args ...string) {
	t.Helper()
	command := process.Command(args...)
	if said, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 || !bytes.Contains(said, []byte(why)) {
		t.Errorf("%q ended with %v, and no %q in: %s", args, command.ProcessState, why, said)
	}
}

func TestSIGTERMFinishesRequestsAndEndsWatches(t *testing.T) {
	t.Parallel()
	b := process.Serve(t, "")
	watch := must(must(client.New(b.URL, client.WithRetryFor(0))).Watch(t.Context(), client.WatchRequest{Filter: "[b,=,1]"}))
	must(watch.Next())
	conn := must(net.Dial("tcp", strings.TrimPrefix(b.URL, "http://")))
	defer conn.Close()
	must(io.WriteString(conn, "POST /v1/publications HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 7\r\n\r\n"))
	replies := bufio.NewReader(conn)
	must(replies.ReadString('\n'))
	answered := make(chan string)
	go func() {
		_, stopped := watch.Next()
		must(io.WriteString(conn, `{"a":1}`))
		answered <- fmt.Sprint(stopped != nil, string(must(io.ReadAll(replies))))
	}()
	b.Stop()
	if got := <-answered; !strings.HasPrefix(got, "true") || !strings.Contains(got, "200 OK") {
		t.Errorf("got %s", got)
	}
	b.Start()
	if got := b.Run("", "query", "[a,=,1]", "--count"); got != "1\n" {
		t.Errorf("%q were kept", got)
	}
}

func TestSIGHUPReloadsTheTokens(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(path, nil, 0o600))
	b := process.Serve(t, "", "--token-file", path)
	reload := func(text, outcome string) {
		must(0, os.WriteFile(path, []byte(text), 0o600))
		must(0, syscall.Kill(pidOf(b), syscall.SIGHUP))
		testkit.Eventually(t, outcome, func() bool { return strings.Contains(b.Log(), outcome) })
	}
	fails(t, "token", "pub", "[a,1]", "--server", b.URL)
	reload(`{"name": "a", "token": "hush", "scopes": ["publish"]}`, "reloaded")
	b.Run("", "pub", "[a,1]", "--token", "hush")
	reload(`{"name": "a", "token": "hush"`, "line 1")
	b.Run("", "pub", "[a,1]", "--token", "hush")
	if b.Stop(); strings.Contains(b.Log(), "hush") {
		t.Error("the token was logged")
	}
}

func TestWhatIsInUseIsRefused(t *testing.T) {
	t.Parallel()
	b := process.Serve(t, "")
	fails(t, "--listen", "serve", "--data", t.TempDir(), "--listen", strings.TrimPrefix(b.URL, "http://"))
	fails(t, b.Dir, "serve", "--data", b.Dir, "--listen", "127.0.0.1:0")
	fails(t, b.Dir, "verify", "--data", b.Dir)
}

func TestARestoredBackupGoesOn(t *testing.T) {
	t.Parallel()
	b, scratch := process.Serve(t, ""), t.TempDir()
	file, restored := filepath.Join(scratch, "backup"), filepath.Join(scratch, "data")
	b.Run("", "sub", "create", "all", "[n,>,0]")
	b.Run(`{"n":1} {"n":2} {"n":3}`, "pub")
	b.Run("", "pull", "all", "--limit", "2")
	b.Run("", "backup", file)
	_, pipeErr := broker.SpacesOfBackup(strings.NewReader(b.Run("", "backup", "-")))
	if mode := must(os.Stat(file)).Mode(); pipeErr != nil || mode != 0o600 {
		t.Errorf("the piped backup is not whole, or the file is %s", mode)
	}
	b.Run(`{"n":99}`, "pub")

	whole, cut := must(os.ReadFile(file)), filepath.Join(scratch, "cut")
	must(0, os.WriteFile(cut, whole[:len(whole)-1], 0o600))
	fails(t, "cut short", "restore", cut, "--data", restored)
	process.Run(t, "", "restore", file, "--data", restored)
	fails(t, "not empty", "restore", file, "--data", restored)
	if got := process.Run(t, "", "verify", "--data", restored); !strings.Contains(got, `"position":3`) {
		t.Errorf("verify printed %s", got)
	}

	b = process.Serve(t, restored)
	b.Run(`{"n":4}`, "pub")
	if got := b.Run("", "pull", "all"); !regexp.MustCompile(`\A.*"seq":3,.*"n":3.*\n.*"seq":4,.*"position":4,.*"n":4.*\n\z`).MatchString(got) {
		t.Errorf("pulled %s", got)
	}
}

func TestDamageIsNamedAndStopsTheBroker(t *testing.T) {
	t.Parallel()
	b := process.Serve(t, "")
	for range 20 {
		must(b.PublishBody(t.Context(), client.Body{Data: fmt.Appendf(nil, `{"a":%q}`, rand.Text())}))
	}
	b.Stop()
	flipped := 0
	must(0, filepath.WalkDir(b.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); filepath.Ext(path) == ".blk" && len(data) > 1500 && !strings.Contains(path, "OBJ_") {
			data[len(data)/2] ^= 1
			flipped++
			return os.WriteFile(path, data, 0o600)
		}
		return err
	}))
	if flipped == 0 {
		t.Fatal("no block of the journal was found")
	}
	fails(t, "damaged", "verify", "--data", b.Dir)

	// Whether it meets the damage as it starts or as it is read, the broker must stop.
	serve := process.Command("serve", "--data", b.Dir, "--listen", "127.0.0.1:0")
	log := bufio.NewScanner(must(serve.StderrPipe()))
	must(0, serve.Start())
	defer time.AfterFunc(time.Minute, func() { _ = serve.Process.Kill() }).Stop()
	var said string
	for log.Scan() {
		said += log.Text() + "\n"
		if _, url, ready := strings.Cut(log.Text(), "url="); ready {
			reader := must(client.New(url, client.WithRetryFor(0)))
			if watch, err := reader.Watch(t.Context(), client.WatchRequest{Filter: "[a,isPresent]", From: "earliest"}); err == nil {
				defer watch.Close()
			}
		}
	}
	if _ = serve.Wait(); serve.ProcessState.ExitCode() != 1 || !strings.Contains(said, "damaged") {
		t.Errorf("serve ended with %v: %s", serve.ProcessState, said)
	}
}

// certify writes a new self-signed certificate for 127.0.0.1, and returns a configuration that trusts it.
func certify(o server.Options) *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))})
	must(0, os.WriteFile(o.CertFile, certificate, 0o600))
	must(0, os.WriteFile(o.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots}
}

func TestTLSAndItsRenewal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := server.Options{
		Broker: broker.Options{Dir: t.TempDir()}, Listen: "127.0.0.1:0",
		CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key"),
	}
	old := certify(o)
	s := must(server.Start(t.Context(), o))
	defer s.Close()
	publish := func(url string, trust *tls.Config) error {
		_, err := must(client.New(url, client.WithTLS(trust))).PublishBody(t.Context(), client.Body{Data: bytes.Repeat([]byte(`{"a":1}`), 100_000)})
		return err
	}
	must(0, publish(s.URL(), old))
	renewed := certify(o)
	must(0, s.Reload())
	must(0, publish(s.URL(), renewed))
	if publish(s.URL(), old) == nil || must(client.New(strings.Replace(s.URL(), "https", "http", 1))).Ready(t.Context()) == nil {
		t.Error("the old certificate, or no TLS at all, still works")
	}
	process.Run(t, "", "pub", "[a,1]", "--server", s.URL(), "--tls-ca", o.CertFile)
	if must(0, os.Remove(o.KeyFile)); s.Reload() == nil || publish(s.URL(), renewed) != nil {
		t.Error("a failed reload went unreported, or lost the certificate")
	}
}

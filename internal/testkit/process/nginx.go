package process

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// An Nginx runs the configuration that the manual shows, on a loopback port.
type Nginx struct {
	// URL is the broker's public URL. It is known before Start.
	URL string

	t                   testing.TB
	program, dir        string
	address, pathPrefix string
}

// NewNginx skips the test if nginx is not installed. The prefix is "", or such as "/a/b".
func NewNginx(t testing.TB, pathPrefix string) *Nginx {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/nginx") // which is not in most users' PATH
	if err != nil {
		program = testkit.Program(t, "nginx")
	}
	address := FreeAddress()
	return &Nginx{URL: "http://" + address + pathPrefix, t: t, program: program, dir: t.TempDir(), address: address, pathPrefix: pathPrefix}
}

// Start serves the brokers until the test ends. The edits are pairs of old and new text for the configuration.
func (n *Nginx) Start(brokers []*Broker, edits ...string) {
	n.t.Helper()
	var upstream, folders string
	for _, b := range brokers {
		upstream += "server " + strings.TrimPrefix(b.URL, "http://") + " max_fails=0;"
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		folders += fmt.Sprintf("%s_temp_path %[1]s;\n", kind)
	}
	site := testkit.ManualBlock(n.t, "browsers.md", "nginx", append(edits,
		"server 127.0.0.1:7470 max_fails=0;", upstream, "listen 80;", "listen "+n.address+";",
		" /tidings/", " "+n.pathPrefix+"/", "^/tidings/(", "^"+n.pathPrefix+"/(")...)
	configuration := "daemon off; master_process off; pid pid; error_log stderr; events {}\nhttp {\naccess_log log;\n" + folders + site + "}\n"
	if err := os.WriteFile(filepath.Join(n.dir, "nginx.conf"), []byte(configuration), 0o600); err != nil {
		n.t.Fatal(err)
	}
	log, err := os.OpenFile(filepath.Join(n.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		n.t.Fatal(err)
	}
	defer log.Close()
	command := exec.Command(n.program, "-e", "stderr", "-p", n.dir, "-c", "nginx.conf")
	command.Stderr = log
	if err := command.Start(); err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended already
		if _ = command.Wait(); n.t.Failed() {
			n.t.Logf("nginx's log:\n%s", n.Log())
		}
	})
	testkit.Eventually(n.t, "nginx to listen", func() bool {
		if strings.Contains(n.Log(), "[emerg]") {
			n.t.Fatal("nginx did not start")
		}
		connection, err := net.Dial("tcp", n.address)
		return err == nil && connection.Close() == nil
	})
}

// Log returns its access log and its error log, mixed.
func (n *Nginx) Log() string {
	text, _ := os.ReadFile(filepath.Join(n.dir, "log")) // empty before Start
	return string(text)
}

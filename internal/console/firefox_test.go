package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// TestInFirefox tells the stories that need nothing but a driver.
func TestInFirefox(t *testing.T) {
	testkit.Long(t)
	socket := startFirefox(t)
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) {
			s.tell(&page{T: t, broker: process.Serve(t, "", s.flags...), driver: newFirefoxTab(t, socket)})
		})
	}
}

// quietFirefox switches off what Firefox would fetch or report by itself.
const quietFirefox = `
user_pref("app.normandy.enabled", false);
user_pref("app.update.disabledForTesting", true);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.downloads.enabled", false);
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("browser.search.update", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("datareporting.usage.uploadEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.getAddons.cache.enabled", false);
user_pref("extensions.systemAddon.update.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("toolkit.telemetry.enabled", false);
user_pref("toolkit.telemetry.unified", false);
// Whatever is left goes to a proxy that refuses it. Loopback addresses do not.
user_pref("network.proxy.type", 1);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.http_port", %[1]s);
user_pref("network.proxy.ssl_port", %[1]s);
`

// startFirefox returns a connection that speaks WebDriver BiDi.
func startFirefox(t *testing.T) *websocket.Conn {
	program, profile, f := testkit.Program(t, "firefox-esr"), t.TempDir(), &firefoxTab{T: t}
	refuser := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refuser.Close)
	proxy, err := url.Parse(refuser.URL)
	f.check(err)
	f.check(os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, quietFirefox, proxy.Port()), 0o600))
	command := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	command.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
	f.check(command.Start())
	t.Cleanup(func() {
		_ = command.Process.Signal(os.Interrupt) // it may have ended
		_ = command.Wait()                       // it reports the signal
	})

	var server struct {
		Port int `json:"ws_port"`
	}
	testkit.Eventually(t, "Firefox to listen", func() bool {
		text, err := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return err == nil && json.Unmarshal(text, &server) == nil
	})
	f.socket, _, err = websocket.Dial(t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil) //nolint:bodyclose // Dial does
	f.check(err)
	t.Cleanup(func() { _ = f.socket.CloseNow() })
	f.socket.SetReadLimit(-1)
	f.call("session.new", object{"capabilities": object{}})
	f.call("session.subscribe", object{"events": []string{"log.entryAdded"}})
	return f.socket
}

type object = map[string]any

// A firefoxTab is a driver. It fails the test at any exception in the page.
type firefoxTab struct {
	*testing.T
	socket  *websocket.Conn
	context string
}

// A bidiResult has the fields of all the results that are used.
type bidiResult struct {
	Context string
	Data    []byte
	Result  struct {
		Value    any
		SharedID string
	}
}

func newFirefoxTab(t *testing.T, socket *websocket.Conn) *firefoxTab {
	f := &firefoxTab{T: t, socket: socket}
	f.context = f.call("browsingContext.create", object{"type": "tab"}).Context
	t.Cleanup(func() { f.call("browsingContext.close", object{"context": f.context}) })
	f.show(1180, "light")
	return f
}

func (f *firefoxTab) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *firefoxTab) call(method string, parameters object) bidiResult {
	f.Helper()
	result, err := f.try(method, parameters)
	f.check(err)
	return result
}

func (f *firefoxTab) try(method string, parameters object) (bidiResult, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := wsjson.Write(ctx, f.socket, object{"id": 1, "method": method, "params": parameters})
	for err == nil {
		var message struct {
			Type, Message string
			Result        bidiResult
			Params        struct{ Level, Text string }
		}
		switch err = wsjson.Read(ctx, f.socket, &message); {
		case message.Type == "success":
			return message.Result, nil
		case message.Type == "error":
			err = fmt.Errorf("%s: %s", method, message.Message)
		case strings.Contains(message.Params.Text, "/v1/watch"):
			// Firefox logs each broken EventSource, and those are part of the stories.
		case message.Params.Level == "error":
			f.Errorf("in the page: %s", message.Params.Text)
		}
	}
	return bidiResult{}, err
}

func (f *firefoxTab) navigate(address string) {
	f.call("browsingContext.navigate", object{"context": f.context, "url": address, "wait": "complete"})
}

func (f *firefoxTab) reload() {
	f.call("browsingContext.reload", object{"context": f.context, "wait": "complete"})
}

func (f *firefoxTab) script(expression string) object {
	return object{"expression": expression, "target": object{"context": f.context}, "awaitPromise": false}
}

func (f *firefoxTab) evaluate(expression string) string {
	// Between two pages there is nowhere to evaluate it, and the caller tries again.
	answer, _ := f.try("script.evaluate", f.script(expression))
	text, _ := answer.Result.Value.(string)
	return text
}

// webDriverKeys gives WebDriver's codes for chromedp's.
var webDriverKeys = strings.NewReplacer(kb.Enter, "\ue006", kb.Tab, "\ue004", kb.Backspace, "\ue003", kb.Escape, "\ue00c",
	kb.ArrowLeft, "\ue012", kb.ArrowUp, "\ue013", kb.ArrowRight, "\ue014", kb.ArrowDown, "\ue015")

func keyStroke(key string, meanwhile ...object) []object {
	return append(append([]object{{"type": "keyDown", "value": key}}, meanwhile...), object{"type": "keyUp", "value": key})
}

func (f *firefoxTab) perform(actions []object) {
	f.call("input.performActions", object{"context": f.context, "actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}

func (f *firefoxTab) keys(keys string) {
	var actions []object
	for _, key := range webDriverKeys.Replace(keys) {
		actions = append(actions, keyStroke(string(key))...)
	}
	f.perform(actions)
}

func (f *firefoxTab) withCtrl(key string) {
	f.perform(keyStroke("\ue009", keyStroke(webDriverKeys.Replace(key))...))
}

// mouse cannot be told the count, which Firefox takes from the time between clicks.
func (f *firefoxTab) mouse(int, int, int64) { f.Skip("the rest needs Chromium") }

func (f *firefoxTab) chooseFile(path string) {
	field := f.call("script.evaluate", f.script(`document.querySelector("#file")`)).Result.SharedID
	f.call("input.setFiles", object{"context": f.context, "element": object{"sharedId": field}, "files": []string{path}})
}

// show cannot make the page dark.
func (f *firefoxTab) show(width int64, scheme string) bool {
	f.call("browsingContext.setViewport", object{"context": f.context, "viewport": object{"width": width, "height": 766}})
	return scheme == "light"
}

func (f *firefoxTab) picture() []byte {
	return f.call("browsingContext.captureScreenshot", object{"context": f.context}).Data
}

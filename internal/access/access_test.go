package access_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
)

func write(t *testing.T, path string, lines ...string) access.Options {
	t.Helper()
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return access.Options{Full: "full-hush", File: path}
}

func enter(t *testing.T, k *access.Keyring, secret string) context.Context {
	t.Helper()
	token, err := k.Find(secret)
	if err != nil {
		t.Fatal(err)
	}
	ctx, leave := token.Enter(t.Context())
	t.Cleanup(leave)
	return ctx
}

const (
	writer = `{"name": "writer", "token": "w", "scopes": ["publish"]}`
	reader = `{"name": "reader", "token": "r", "scopes": ["subscribe"], "filter": "[a,=,1]"}`
)

func TestScopes(t *testing.T) {
	k, err := access.Load(write(t, filepath.Join(t.TempDir(), "tokens"), "\uFEFF# who may do what", "", writer, reader,
		`{"name": "boss", "token": "b", "scopes": ["admin"]}`, `{"name": "monitor", "token": "m", "scopes": []}`))
	if err != nil {
		t.Fatal(err)
	}
	const all = access.Publish | access.Subscribe | access.Admin
	for secret, allowed := range map[string]access.Scope{"full-hush": all, "b": all, "w": access.Publish, "r": access.Subscribe, "m": 0} {
		for _, scope := range []access.Scope{access.Publish, access.Subscribe, access.Admin} {
			if _, err := access.Require(enter(t, k, secret), scope); problem.Is(err, problem.Forbidden) != (allowed&scope == 0) {
				t.Errorf("token %s, scope %d: %v", secret, scope, err)
			}
		}
	}
	for _, secret := range []string{"", "W", "full", strings.Repeat("w", 1000)} {
		if _, err := k.Find(secret); !problem.Is(err, problem.Unauthorized) {
			t.Errorf("token %q: %v", secret, err)
		}
	}
}

func TestAReloadRevokesOnlyWhatChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	k, err := access.Load(write(t, path, writer, reader))
	if err != nil {
		t.Fatal(err)
	}
	writing, reading := enter(t, k, "w"), enter(t, k, "r")
	if write(t, path, writer, "{"); k.Reload() == nil || enter(t, k, "r").Err() != nil {
		t.Fatal("a broken file was taken")
	}
	if write(t, path, writer, strings.Replace(reader, "1]", "2]", 1)); k.Reload() != nil {
		t.Fatal("a good file was refused")
	}
	<-reading.Done()
	if p, _ := access.Require(enter(t, k, "r"), access.Known); !problem.Is(context.Cause(reading), problem.Unauthorized) || writing.Err() != nil || p.Filter().String() != "[a,=,2]" {
		t.Errorf("reader: %v, now %s; writer: %v", context.Cause(reading), p.Filter(), writing.Err())
	}
}

func TestMistakesNameTheirLineAndNoSecret(t *testing.T) {
	for line, want := range map[string]string{
		`hush`: "expected one object",
		`{"name": "a", "token": "hush", "scopes": []} {}`:                       "expected one object",
		`{"name": "a", "token": "hush", "scopes": [], "filters": "[a,=,1]"}`:    "no other fields",
		`{"token": "hush", "scopes": []}`:                                       `"name"`,
		`{"name": "a", "token": "hush ", "scopes": []}`:                         `"token"`,
		`{"name": "a", "token": "hush"}`:                                        `"scopes"`,
		`{"name": "a", "token": "x", "scopes": ["publish", "hush"]}`:            "scope 2",
		`{"name": "a", "token": "hush", "scopes": [], "filter": ""}`:            "empty",
		`{"name": "a", "token": "hush", "scopes": [], "filter": "a"}`:           "expected a filter",
		`{"name": "a", "token": "hush", "scopes": ["admin"], "filter": "[a,]"}`: "admin",
		`{"name": "a", "token": "w", "scopes": []}`:                             "in use",
		`{"name": "a", "token": "full-hush", "scopes": []}`:                     "in use",
	} {
		_, err := access.Load(write(t, filepath.Join(t.TempDir(), "tokens"), writer, line))
		if err == nil || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

package cli

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tidings": func() { os.Exit(Main()) }})
}

func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir: dir, Setup: setup, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": execWithStatus, "empty": wantEmpty},
	})
}

// wantEmpty is "empty FOLDER".
func wantEmpty(ts *testscript.TestScript, _ bool, args []string) {
	if entries, err := os.ReadDir(ts.MkAbs(args[0])); err != nil || len(entries) > 0 {
		ts.Fatalf("it holds %v, %v", entries, err)
	}
}

// execWithStatus is "status N PROGRAM ARGUMENTS".
func execWithStatus(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("ended with %v, want status %s", err, args[0])
	}
}

func TestWithoutBroker(t *testing.T) {
	runScripts(t, "testdata/offline", func(env *testscript.Env) error {
		// Whatever runs on the default port must be left alone.
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		env.Setenv("TIDINGS_SERVER", listener.Addr().String())
		return listener.Close()
	})
}

package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func pages(t *testing.T) []string {
	root := testkit.Root(t)
	return append(must(filepath.Glob(filepath.Join(root, "*.md"))), must(filepath.Glob(filepath.Join(root, "docs", "*.md")))...)
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	// A block that starts with a comment like this is a file that commands may name.
	fileName = regexp.MustCompile(`\A(?:#|//) (\w+\.\w+)\n`)
)

// An example is a command in a console block, and what the page says it prints.
type example struct{ command, output string }

// The tutorial shows what a person sees, so its commands run through onTerminal.
const (
	tutorial   = "tutorial.md"
	onTerminal = `NO_COLOR=1 python3 -c 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))' </dev/null`
)

// overwritten is text that a terminal no longer shows, such as a progress bar.
var overwritten = regexp.MustCompile(`.*\r(\x1b\[K)?`)

// Each page's console blocks run in order, in one shell, against a new broker.
func TestTheManualsExamples(t *testing.T) {
	for _, page := range pages(t) {
		text := string(must(os.ReadFile(page)))
		if !strings.Contains(text, "```console\n") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			for _, program := range []string{"curl", "python3", "mosquitto_pub", "mosquitto_sub"} {
				if strings.Contains(text, "$ "+program+" ") {
					testkit.Program(t, program)
				}
			}
			var wrapper string
			if filepath.Base(page) == tutorial {
				testkit.Program(t, "python3")
				wrapper = onTerminal
			}
			shell, n := exec.Command(testkit.Program(t, "sh"), "-e"), serve(t, withMQTT)
			examples := readExamples(t, strings.ReplaceAll(text, "localhost:7470", strings.TrimPrefix(n.URL, "http://")))
			tidings := process.Command()
			script := fmt.Sprintf("tidings() { %s '%s' \"$@\"; }\n", wrapper, tidings.Path)
			_, mqttPort, _ := strings.Cut(n.mqttAddress(), ":")
			script += fmt.Sprintf("mosquitto_pub() { command mosquitto_pub -h 127.0.0.1 -p %s \"$@\"; }\n", mqttPort)
			script += fmt.Sprintf("mosquitto_sub() { command mosquitto_sub -h 127.0.0.1 -p %s -W %.0f \"$@\"; }\n", mqttPort, testkit.Patience.Seconds())
			for _, e := range examples {
				script += e.command + "\nprintf '\\000'\n"
			}
			var stderr bytes.Buffer
			shell.Dir, shell.Env = testkit.Root(t), append(tidings.Env, "TIDINGS_SERVER="+n.URL)
			shell.Stdin, shell.Stderr = strings.NewReader(script), &stderr
			printed, err := shell.Output()
			outputs := strings.Split(strings.ReplaceAll(string(printed), "\r\n", "\n"), "\x00")
			if err != nil {
				t.Fatalf("%s: %v: %s%s", examples[len(outputs)-1].command, err, outputs[len(outputs)-1], &stderr)
			}
			for i, e := range examples {
				pattern := `\A` + strings.ReplaceAll(regexp.QuoteMeta(e.output), "…", ".*") + `\z`
				if e.output != "" && !regexp.MustCompile(pattern).MatchString(overwritten.ReplaceAllString(outputs[i], "")) {
					t.Errorf("%s\nprinted\n%s\nand the manual says\n%s", e.command, outputs[i], e.output)
				}
			}
		})
	}
}

func readExamples(t *testing.T, page string) (examples []example) {
	dir := t.TempDir()
	var paths []string
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if name := fileName.FindStringSubmatch(block[2]); name != nil {
			path := filepath.Join(dir, name[1])
			must(0, os.WriteFile(path, []byte(block[2]), 0o600))
			paths = append(paths, name[1], "'"+path+"'")
		}
		for line := range strings.Lines(block[2]) {
			if block[1] != "console" {
				break
			}
			if command, found := strings.CutPrefix(line, "$ "); found {
				examples = append(examples, example{command: strings.NewReplacer(paths...).Replace(command)})
			} else {
				examples[len(examples)-1].output += line
			}
		}
	}
	return examples
}

func TestTheManualsLinks(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchors := regexp.MustCompile(`[^\w -]`)
	for _, page := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			content, _ := os.ReadFile(target)
			_, err := os.Stat(target)
			anchored := found[2] == ""
			for _, title := range heading.FindAllStringSubmatch(string(content), -1) {
				anchored = anchored || strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == found[2]
			}
			if err != nil || !anchored {
				t.Errorf("%s has a dead link: %s", filepath.Base(page), found[0])
			}
		}
	}
}

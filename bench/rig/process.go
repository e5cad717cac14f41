// Package rig runs real brokers, and puts load on them over loopback.
package rig

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Rig is the tidings command, and a folder for its data.
type Rig struct {
	Dir, binary string
	// Cores, unless it is 0, is how many the commands that it starts may use.
	Cores   int
	brokers []*Broker
}

func (r *Rig) environment() []string {
	if r.Cores == 0 {
		return nil
	}
	return append(os.Environ(), fmt.Sprint("GOMAXPROCS=", r.Cores))
}

// New builds the command from the repository above the working folder.
func New() (*Rig, error) {
	dir, err := os.MkdirTemp("", "tidings-bench-")
	if err != nil {
		return nil, err
	}
	r := &Rig{Dir: dir, binary: filepath.Join(dir, "tidings")}
	if err := build("..", "./cmd/tidings", r.binary); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func build(module, command, binary string) error {
	if said, err := exec.Command("go", "build", "-C", module, "-o", binary, command).CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w: %s", command, err, said)
	}
	return nil
}

// Close ends the brokers, and deletes the folder.
func (r *Rig) Close() {
	r.Clear()
	_ = os.RemoveAll(r.Dir) // it is under the system's temporary folder
}

// Clear ends the brokers, and deletes their data.
func (r *Rig) Clear() {
	for _, b := range r.brokers {
		b.Kill()
		_ = os.RemoveAll(b.dir) // Close tries again
	}
	r.brokers = nil
}

// Count runs a command with --count, and returns the number and how long it took.
func (r *Rig) Count(args ...string) (uint64, time.Duration, error) {
	var stderr bytes.Buffer
	command := exec.Command(r.binary, append(args, "--count")...)
	command.Stderr, command.Env = &stderr, r.environment()
	began := time.Now()
	printed, err := command.Output()
	if err != nil {
		return 0, 0, fmt.Errorf("tidings %s: %w: %s", args[0], err, &stderr)
	}
	count, err := strconv.ParseUint(strings.TrimSpace(string(printed)), 10, 64)
	return count, time.Since(began), err
}

// A Broker is one "tidings serve".
type Broker struct {
	URL       string
	dir       string
	args, env []string
	command   *exec.Cmd
}

// Serve starts an empty broker, or a cluster of several, and returns the nodes.
func (r *Rig) Serve(nodes int) ([]*Broker, error) {
	addresses, err := freeAddresses(2 * nodes)
	if err != nil {
		return nil, err
	}
	brokers, started := make([]*Broker, nodes), make(chan error, nodes)
	for i := range brokers {
		b := &Broker{URL: "http://" + addresses[i], dir: filepath.Join(r.Dir, fmt.Sprint("data-", len(r.brokers))), env: r.environment()}
		b.args = []string{r.binary, "serve", "--data", b.dir, "--listen", addresses[i]}
		if nodes > 1 {
			b.args = append(b.args, "--node", fmt.Sprint("n", i), "--cluster-listen", addresses[nodes+i],
				"--peers", strings.Join(addresses[nodes:], ","), "--cluster-secret", "a secret for benchmarks")
		}
		brokers[i], r.brokers = b, append(r.brokers, b)
		go func() { started <- b.start() }()
	}
	for range nodes {
		err = errors.Join(err, <-started)
	}
	return brokers, err
}

// ServeDiscard starts a process that answers every request and does nothing else.
func (r *Rig) ServeDiscard() (*Broker, error) { return r.serveProgram("discard", "http://") }

// ServeNATS starts a process of core NATS.
func (r *Rig) ServeNATS() (*Broker, error) { return r.serveProgram("corenats", "nats://") }

// program builds one of the commands below this package, unless it has done so.
func (r *Rig) program(name string) (binary string, err error) {
	binary = filepath.Join(r.Dir, name)
	if _, err = os.Stat(binary); err != nil {
		err = build(".", "./rig/"+name, binary)
	}
	return binary, err
}

func (r *Rig) serveProgram(name, scheme string) (*Broker, error) {
	binary, buildErr := r.program(name)
	addresses, err := freeAddresses(1)
	if err = errors.Join(buildErr, err); err != nil {
		return nil, err
	}
	b := &Broker{URL: scheme + addresses[0], dir: binary + "-data", args: []string{binary, addresses[0]}}
	r.brokers = append(r.brokers, b)
	return b, b.start()
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (b *Broker) start() error { return b.startUntil("msg=ready", "tidings:") }

// startUntil starts the process, and waits until its log has one of two texts.
func (b *Broker) startUntil(ready, failed string) error {
	log, err := os.Create(b.dir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	b.command = exec.Command(b.args[0], b.args[1:]...)
	b.command.Stderr, b.command.Env = log, b.env
	if err := b.command.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(5 * time.Minute); !strings.Contains(b.log(), ready); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) || strings.Contains(b.log(), failed) {
			return fmt.Errorf("the broker did not start: %s", b.log())
		}
	}
	return nil
}

func (b *Broker) log() string {
	text, _ := os.ReadFile(b.dir + ".log") // start made it
	return string(text)
}

// Kill ends the broker with SIGKILL.
func (b *Broker) Kill() {
	if b.command != nil && b.command.Process != nil {
		_ = b.command.Process.Kill() // it may have ended already
		_ = b.command.Wait()
	}
}

var recoveryTime = regexp.MustCompile(`msg=recovered .*took=(\S+)`)

// Crash kills the broker and starts it again. It returns the time until it was
// ready, and the part of that spent on the snapshot and the tail.
func (b *Broker) Crash() (total, own time.Duration, err error) {
	b.Kill()
	began := time.Now()
	if err := b.start(); err != nil {
		return 0, 0, err
	}
	total = time.Since(began)
	found := recoveryTime.FindStringSubmatch(b.log())
	if found == nil {
		return 0, 0, fmt.Errorf("the broker reported no recovery: %s", b.log())
	}
	own, err = time.ParseDuration(found[1])
	return total, own, err
}

// PeakBytes returns the most resident memory since the start or the previous
// call. It is 0 where there is no /proc.
func (b *Broker) PeakBytes() float64 {
	const resetPeak = "5"
	peak := b.statusBytes("VmHWM")
	_ = os.WriteFile(b.procFile("clear_refs"), []byte(resetPeak), 0) // without it the next figure is only too high
	return peak
}

// ResidentBytes returns the resident memory now. It is 0 where there is no /proc.
func (b *Broker) ResidentBytes() float64 { return b.statusBytes("VmRSS") }

func (b *Broker) procFile(name string) string {
	return fmt.Sprintf("/proc/%d/%s", b.command.Process.Pid, name)
}

func (b *Broker) statusBytes(field string) float64 {
	status, _ := os.ReadFile(b.procFile("status"))
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(found[1]), 64)
	return kibibytes * 1024
}

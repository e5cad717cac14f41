package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

// An MQTTBroker is a process that listens for MQTT.
type MQTTBroker struct {
	*Broker
	Address string
}

// ServeMQTT starts an empty Tidings with its defaults.
func (r *Rig) ServeMQTT() (MQTTBroker, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return MQTTBroker{}, err
	}
	b := &Broker{URL: "http://" + addresses[0], dir: filepath.Join(r.Dir, fmt.Sprint("data-", len(r.brokers))), env: r.environment()}
	b.args = []string{r.binary, "serve", "--data", b.dir, "--listen", addresses[0], "--mqtt-listen", addresses[1]}
	r.brokers = append(r.brokers, b)
	return MQTTBroker{b, addresses[1]}, b.start()
}

// FindMosquitto returns the path of Mosquitto, which Debian keeps outside a user's PATH.
func FindMosquitto() (string, error) {
	if path, err := exec.LookPath("mosquitto"); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/sbin/mosquitto")
}

// mosquittoSettings lift the limit at which it would drop messages, and turn
// off what costs it time and is not being compared. A wider window gained it
// nothing, and set_tcp_nodelay cost it more CPU.
const mosquittoSettings = `listener %s %s
allow_anonymous true
persistence false
max_queued_messages 0
max_inflight_messages 100
sys_interval 0
connection_messages false
log_dest stderr
`

// ServeMosquitto starts Mosquitto with persistence off.
func (r *Rig) ServeMosquitto() (MQTTBroker, error) {
	binary, findErr := FindMosquitto()
	addresses, err := freeAddresses(1)
	if err = errors.Join(findErr, err); err != nil {
		return MQTTBroker{}, err
	}
	host, port, _ := net.SplitHostPort(addresses[0]) // a listener gave it
	b := &Broker{dir: filepath.Join(r.Dir, fmt.Sprint("mosquitto-", len(r.brokers)))}
	b.args = []string{binary, "-c", b.dir + ".conf"}
	if err := os.WriteFile(b.dir+".conf", fmt.Appendf(nil, mosquittoSettings, port, host), 0o600); err != nil {
		return MQTTBroker{}, err
	}
	r.brokers = append(r.brokers, b)
	return MQTTBroker{b, addresses[0]}, b.startUntil(" running", "Error")
}

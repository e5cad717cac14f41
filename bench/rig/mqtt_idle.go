package rig

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// IdleBytes returns what each of so many connections adds to the broker's resident memory: when
// it has connected, when it has subscribed, and when it has sent itself a message of 1 KB.
// Each figure is taken after a rest.
func (b MQTTBroker) IdleBytes(connections int, rest time.Duration) (each [3]float64, err error) {
	const payloadBytes = 1000
	clients := make([]*mqttClient, connections)
	defer func() {
		for _, c := range clients {
			if c != nil {
				c.close()
			}
		}
	}()
	before := b.ResidentBytes()
	if before == 0 {
		return each, errors.New("resident memory is read from /proc, which is not here")
	}
	for stage, do := range [len(each)]func(i int) error{
		func(i int) (err error) {
			clients[i], err = dialMQTT(b.Address, fmt.Sprint("device-", i), false, 2*payloadBytes)
			return err
		},
		func(i int) error { return clients[i].subscribe(fmt.Sprintf("device/%d/command/+", i)) },
		func(i int) error {
			return clients[i].echo(fmt.Sprintf("device/%d/command/set", i), fmt.Appendf(nil, "%*d.", payloadBytes-1, i))
		},
	} {
		if err := forEachOf(connections, do); err != nil {
			return each, err
		}
		time.Sleep(rest)
		each[stage] = (b.ResidentBytes() - before) / float64(connections)
	}
	return each, forEachOf(connections, func(i int) error { return clients[i].ping() })
}

// echo publishes to a topic that the client has subscribed to, and takes the message.
func (c *mqttClient) echo(topic string, payload []byte) error {
	name := appendMQTTText(nil, topic)
	c.send(mqttPublish, append(append(name, 0, 1), payload...))
	for range 2 { // the PUBACK and the message come in either order
		next, err := c.in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] == mqttPuback {
			err = c.expect(mqttPuback, 0, 1)
		} else {
			err = c.takeEcho(name, payload)
		}
		if err != nil {
			return err
		}
	}
	return c.flush()
}

func (c *mqttClient) takeEcho(name, payload []byte) error {
	body, err := c.receive(mqttPublish)
	if err != nil {
		return err
	}
	id, found := bytes.CutPrefix(bytes.TrimSuffix(body, payload), name)
	if !found || len(id) != 2 {
		return fmt.Errorf("%q came back as %q", payload, body)
	}
	c.send(mqttPuback, id)
	return nil
}

// forEachOf calls do with each number, many at a time, and stops at an error.
func forEachOf(count int, do func(int) error) error {
	const workers = 64
	var group errgroup.Group
	for first := range workers {
		group.Go(func() (err error) {
			for i := first; i < count && err == nil; i += workers {
				err = do(i)
			}
			return err
		})
	}
	return group.Wait()
}

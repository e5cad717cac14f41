package rig

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"time"
)

// The first bytes of MQTT's packets.
const (
	mqttConnect   = 0x10
	mqttConnack   = 0x20
	mqttPublish   = 0x32 // at QoS 1
	mqttPuback    = 0x40
	mqttSubscribe = 0x82
	mqttSuback    = 0x90
	mqttPing      = 0xc0
	mqttPong      = 0xd0
)

// mqttPatience is how long a broker may keep a client waiting.
const mqttPatience = time.Minute

// An mqttClient speaks just enough MQTT 3.1.1 to put load on a broker. A full
// client would take much of the CPU that it shares with the broker. What it
// sends waits until it has read all that has arrived, and then goes in one write.
type mqttClient struct {
	conn net.Conn
	in   *bufio.Reader
	out  []byte
}

func dialMQTT(address, id string, persistent bool, bufferBytes int) (*mqttClient, error) {
	const level, cleanSession, keepAliveSeconds = 4, 2, 240
	conn, err := net.DialTimeout("tcp", address, mqttPatience)
	if err != nil {
		return nil, err
	}
	c := &mqttClient{conn: conn}
	c.in = bufio.NewReaderSize(c, bufferBytes)
	flags := byte(cleanSession)
	if persistent {
		flags = 0
	}
	c.send(mqttConnect, appendMQTTText(append(appendMQTTText(nil, "MQTT"), level, flags, 0, keepAliveSeconds), id))
	if err := c.expect(mqttConnack, 0, 0); err != nil {
		c.close()
		return nil, fmt.Errorf("connect %s: %w", id, err)
	}
	return c, nil
}

func (c *mqttClient) close() { _ = c.conn.Close() } // nothing is left to send

func appendMQTTText(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func (c *mqttClient) send(kind byte, body []byte) {
	c.out = append(binary.AppendUvarint(append(c.out, kind), uint64(len(body))), body...)
}

func (c *mqttClient) flush() (err error) {
	if len(c.out) > 0 {
		_, err = c.conn.Write(c.out)
		c.out = c.out[:0]
	}
	return err
}

// Read is called by c.in when it has run out.
func (c *mqttClient) Read(p []byte) (int, error) {
	if err := c.conn.SetDeadline(time.Now().Add(mqttPatience)); err != nil {
		return 0, err
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.conn.Read(p)
}

// receive returns the body of the next packet, which is valid until the next call.
func (c *mqttClient) receive(kind byte) ([]byte, error) {
	got, err := c.in.ReadByte()
	if err != nil {
		return nil, err
	}
	if got != kind {
		return nil, fmt.Errorf("a packet starts with %#x, not %#x", got, kind)
	}
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return nil, err
	}
	body, err := c.in.Peek(int(size))
	if err == nil {
		_, err = c.in.Discard(len(body))
	}
	return body, err
}

func (c *mqttClient) expect(kind byte, want ...byte) error {
	body, err := c.receive(kind)
	if err == nil && !bytes.Equal(body, want) {
		err = fmt.Errorf("packet %#x has %x, not %x", kind, body, string(want))
	}
	return err
}

func (c *mqttClient) subscribe(filter string) error {
	const qos = 1
	c.send(mqttSubscribe, append(appendMQTTText([]byte{0, 1}, filter), qos))
	return c.expect(mqttSuback, 0, 1, qos)
}

func (c *mqttClient) ping() error {
	c.send(mqttPing, nil)
	return c.expect(mqttPong)
}

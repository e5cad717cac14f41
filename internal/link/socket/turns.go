package socket

import "context"

// Turns bound how many large messages some connections read at once, and so
// the memory that they can take by beginning one each.
type Turns chan struct{}

// NewTurns returns Turns for so many messages.
func NewTurns(count int) Turns { return make(Turns, count) }

// Share makes the connection wait for a turn before it reads on in a large message. Call it before Serve.
func (c *Conn) Share(turns Turns) { c.turns = turns }

func (c *Conn) awaitTurn() error {
	if c.turns == nil || c.hasTurn {
		return nil
	}
	select {
	case c.turns <- struct{}{}:
		c.hasTurn = true
		return nil
	case <-c.ended.Done():
		return context.Cause(c.ended)
	}
}

func (c *Conn) endTurn() {
	if c.hasTurn {
		<-c.turns
		c.hasTurn = false
	}
}

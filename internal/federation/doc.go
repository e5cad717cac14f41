// Package federation decides what links do. It does no I/O and reads no clock.
//
// A [Ledger] is what a space's journal says of its links, and entries change it. A [Session] is
// one end of one connection: given messages, the time and a [View], it returns messages to send
// and entries to propose. A [Monitor] marks links unheard. Only the Ledger outlives a connection.
//
//	dialler             acceptor
//	Hello      ->       Meet         Meet gives the link a new session number, which fences all
//	Meet       <-       Hello        entries of earlier connections and leaders.
//	Report     <->      Report       Learn, and at last Admit
//
//	receiver            sender       both ways, as far as the direction allows
//	Resume     ->                    where to read from
//	Store      <-       Batch        within a window of bytes
//	Ack        ->       Progress
//
// # Waves
//
// Two questions are put to the whole tree in one way. A site raises a count and reports it. A
// neighbour journals that, raises its own count for its other links, and acknowledges once all of
// them have. The wave of widenings says that a filter's interest is in every journal. The wave of
// probes says that every site knows of a new link, and has answered with the sites behind it.
//
// # The tree
//
// Each end reports the sites on its side. Those behind a pending link are reported too, with the
// highest rank of the pending links on the way. A pending link that finds one name on both sides
// is refused, unless a link of higher rank is involved, which it leaves to be refused instead. It
// is admitted when its probe has come back and no name is on both sides. Of links that together
// close a cycle, the last to be journaled probes through all the others, so one of them sees it.
//
// A probe does not wait for an unheard link, and goes by the sites last known behind it. If that
// hid a cycle, the link that then brings a site for the second time is refused. So no report can
// displace a link other than its own.
//
// # Flow
//
// The sender reads its history from the receiver's [Cursor], and labels each batch with the serial
// of the interest that chose it. The receiver stores a batch only if its interest has not grown
// since, and the entry is refused if a widening comes first. It then asks again from its cursor.
package federation

package federation

import "time"

// Version is that of the protocol. Both ends must have the same.
const Version = 1

// The bounds on what a peer can make a space hold.
const (
	// MaxLinks is the number of links of one space, and MaxSites that of sites in one tree.
	MaxLinks = 256
	MaxSites = 4096
	// MaxNameBytes bounds the name of a site.
	MaxNameBytes = 200
	// MaxMessageBytes bounds one encoded message.
	MaxMessageBytes = 8 << 20

	maxReasonBytes = 600
	maxFrontBytes  = 4 << 20 // the front end's part of one publication
	maxFactsBytes  = 2 << 20
	maxLosses      = 256 // kept to be passed on
	maxBatchLosses = 64
	maxEnded       = 1024 // links that an admin ended here
	maxAsks        = 8    // unanswered, for one link and wave
	maxKnown       = 2 * MaxSites
	maxBehind      = 2 * MaxSites // behind all links together
	maxMarks       = 8            // incarnations of one site
	maxHeartbeats  = 8

	// Once the links' interests together pass allInterestBytes, each is merged down to an equal share of it.
	allInterestBytes = 16 << 20
	// Interests of up to smallInterestBytes together are united again at every change.
	smallInterestBytes = 16 << 10

	// A batch, a Store and the window each end with the item that passes their bound.
	batchBytes        = 256 << 10
	batchPublications = 4096
	storeBytes        = 2 << 20
	windowBytes       = 4 << 20
)

// UnheardAfter is how long a link may be silent or behind, in nanoseconds, before it is marked.
const UnheardAfter = int64(5 * time.Second)

const (
	heartbeatEvery = int64(time.Second)
	// closeAfter gives up a connection that has gone silent.
	closeAfter = int64(15 * time.Second)
	// probeTimeout keeps a site that never answers probes from blocking all new links.
	probeTimeout = int64(20 * time.Second)
	// emptyEvery spaces out batches with nothing in them, each of which costs the receiver a write.
	emptyEvery    = int64(100 * time.Millisecond)
	progressEvery = int64(time.Second)
	// A receiver that asks for everything stops after a calmPeriod with at most calmWidenings.
	calmPeriod    = int64(time.Second)
	calmWidenings = 4
	// Every subscription gets a link's gaps. So after gapBurst entries with gaps, a connection has one in each gapEvery.
	gapBurst = 16
	gapEvery = int64(time.Second)
	// A union of large interests is not made again for unionRestPerByte, or at most longestUnionRest.
	unionRestPerByte = int64(2 * time.Microsecond)
	longestUnionRest = int64(4 * time.Second)
)

package journal

// names holds what a space's streams and subjects are called. They are stored,
// and members of different releases must agree on them.
type names struct {
	space string
	// stream holds the records, which are sent to the subject records.
	stream, records string
	// In a cluster, the leader sends each committed record to the subject stored,
	// and members make their roll calls on roll.
	stored, roll string
	// bucket is the object store of snapshots, and snapshotStream its stream.
	bucket, snapshotStream         string
	chunkPrefix, descriptionPrefix string
}

func namesOf(space string) names {
	subjects, bucket := "tidings."+space, "snapshots-"+space
	return names{
		space: space, stream: "journal-" + space,
		records: subjects + ".journal", stored: subjects + ".stored", roll: subjects + ".roll",
		bucket: bucket, snapshotStream: "OBJ_" + bucket,
		chunkPrefix: "$O." + bucket + ".C.", descriptionPrefix: "$O." + bucket + ".M.",
	}
}

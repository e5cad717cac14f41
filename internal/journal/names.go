package journal

import "github.com/tidings/tidings/internal/store"

// names holds what a space's streams and subjects are called. They are stored,
// and members of different releases must agree on them.
type names struct {
	// id is empty for default, which is never made twice. Any other space has it
	// in its subjects, so that what is sent to a deleted one never reaches its successor.
	space, id string
	// stream holds the records, which are sent to the subject records.
	stream, records string
	// In a cluster, the leader sends each committed record to the subject stored,
	// and members make their roll calls on roll.
	stored, roll string
	// bucket is the object store of snapshots, and snapshotStream its stream.
	bucket, snapshotStream         string
	chunkPrefix, descriptionPrefix string
}

// namesOf returns default's names. Of another space's, only stream is right.
func namesOf(space string) names { return namesWithID(space, "") }

func namesWithID(space, id string) names {
	subjects, bucket := "tidings."+space, store.BucketPrefix+space
	if id != "" {
		subjects, bucket = subjects+store.IDSeparator+id, bucket+store.IDSeparator+id
	}
	return names{
		space: space, id: id, stream: store.JournalPrefix + space,
		records: subjects + ".journal", stored: subjects + ".stored", roll: subjects + ".roll",
		bucket: bucket, snapshotStream: "OBJ_" + bucket,
		chunkPrefix: "$O." + bucket + ".C.", descriptionPrefix: "$O." + bucket + ".M.",
	}
}

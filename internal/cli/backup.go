package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/wsn"
)

func (a *app) backupCommand() *cobra.Command {
	var c connection
	var all bool
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent copy of a running broker",
		Long: `Save a consistent copy of a running broker: its publications, subscriptions,
cursors and webhook secrets. FILE is replaced only once the copy has been checked.
With - the copy goes to standard output.

With the broker's own token, or where none is needed, it takes every space, unless
one is named. Any other token's copy is of one space.`,
		Example: `  tidings backup tidings.backup
  tidings backup eu.backup --space eu`,
		Args: arguments("FILE"),
		RunE: c.run(func(ctx context.Context, source *client.Client, args []string) error {
			if all {
				return a.backup(ctx, source.BackupAll, args[0])
			}
			return a.backup(ctx, source.Backup, args[0])
		}),
	}
	c.addFlags(command.Flags())
	command.Flags().BoolVar(&all, "all", false, "fail, unless the copy is of every space")
	return command
}

func (a *app) backup(ctx context.Context, start func(context.Context) (io.ReadCloser, error), path string) error {
	var spaces []string
	download := func(w io.Writer) error {
		backup, err := start(ctx)
		if err != nil {
			return err
		}
		defer backup.Close()
		spaces, err = broker.SpacesOfBackup(io.TeeReader(backup, w))
		return err
	}
	if path == "-" {
		if a.stdout.terminal {
			return mistake("a backup is not text; name a file, or pipe it to another program")
		}
		return download(a.stdout.file) // here a closed pipe is a failure
	}
	size, err := replaceFile(path, download)
	if err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	result, what := map[string]any{"file": path, "bytes": size}, humanize.Bytes(uint64(size))
	if len(spaces) > 0 {
		result["spaces"], what = spaces, counted(len(spaces), "space")+", "+what+","
	}
	return a.result(result, "Saved %s to %s.", what, path)
}

// replaceFile leaves at path either what was there or all that fill wrote,
// durably, and private to its owner.
func replaceFile(path string, fill func(io.Writer) error) (size int64, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, errors.New("it is not a regular file; - stands for standard output")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	if err = fill(file); err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil || runtime.GOOS == "windows" {
		return size, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	return size, errors.Join(dir.Sync(), dir.Close())
}

func (a *app) restoreCommand() *cobra.Command {
	var member broker.Cluster
	var choice broker.Choice
	options := a.folderOptions()
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup",
		Long: `Make a data folder from a backup, or with - from standard input. The folder must
be empty or absent. A broker that is started on it goes on with the same
positions, subscriptions and cursors.

A space other than default can also be added to the folder of a standalone broker
that is stopped. The backup of one space becomes default, unless it is given a name.`,
		Example: `  tidings restore tidings.backup --data restored
  tidings serve --data restored
  tidings restore tidings.backup --space eu --as eu-yesterday --data restored`,
		Args: arguments("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			if member.Node != "" {
				options.Cluster = &member
			}
			return a.restore(command.Context(), args[0], options, choice)
		},
	}
	command.Flags().StringVar(&options.Dir, "data", defaultData, "the folder `DIR` to fill")
	command.Flags().StringVar(&member.Node, "node", "", "make the folder for the member `NAME` of a new cluster")
	command.Flags().StringVar(&choice.Space, "space", "", "restore only the space `NAME`")
	command.Flags().StringVar(&choice.As, "as", "", "give that space another `NAME`")
	return command
}

func (a *app) restore(ctx context.Context, path string, options broker.Options, choice broker.Choice) (err error) {
	backup := a.stdin
	if path != "-" {
		if backup, err = os.Open(path); err != nil {
			return err
		}
		defer backup.Close()
	}
	spaces, err := broker.Restore(ctx, options, backup, choice)
	if err != nil {
		return fmt.Errorf("restore %s: %w", path, inTermsOfFlags(err))
	}
	next := "Start the broker with: tidings serve --data " + options.Dir
	if options.Cluster != nil {
		next = fmt.Sprintf("Start all the members: this one with --data %s --node %s, and the others with empty folders.", options.Dir, options.Cluster.Node)
	}
	result, what := map[string]any{"data": options.Dir}, ""
	if len(spaces) > 1 {
		result["spaces"], what = spaces, " "+counted(len(spaces), "space")
	} else if spaces[0] != broker.DefaultSpace {
		result["spaces"], what = spaces, " the space "+spaces[0]
	}
	return a.result(result, "Restored%s. %s", what, next)
}

func (a *app) verifyCommand() *cobra.Command {
	var space string
	options := a.folderOptions()
	command := &cobra.Command{
		Use:   "verify",
		Short: "Read all of a data folder, and name any damage",
		Long: `Read all of a data folder, which no broker may be using. If any of it is damaged,
name the spaces and ranges and exit with status 1. It works through a copy in the
temporary directory, so any user who can read the folder may run it.`,
		Example: `  tidings verify --data /var/lib/tidings`,
		Args:    arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			sound, err := broker.Verify(command.Context(), options, space)
			if err != nil && len(sound) > 0 {
				return fmt.Errorf("%w\nThe rest is sound: %s", err, counted(len(sound), "space"))
			} else if err != nil {
				return err
			}
			return a.reportSound(options.Dir, sound)
		},
	}
	command.Flags().StringVar(&options.Dir, "data", defaultData, "the folder `DIR` to read")
	command.Flags().StringVar(&space, "space", "", "read only the space `NAME`")
	return command
}

func (a *app) reportSound(dir string, sound []broker.Verified) error {
	figures := func(v broker.Verified, key, value string) map[string]any {
		return map[string]any{key: value, "records": v.Records, "position": v.Position, "subscriptions": v.Subscriptions}
	}
	inWords := func(v broker.Verified) string {
		return fmt.Sprintf("%s, up to position %d, and %s", counted(v.Records, "record"), v.Position, counted(v.Subscriptions, "subscription"))
	}
	result := figures(sound[0], "data", dir)
	if len(sound) == 1 && sound[0].Space == broker.DefaultSpace {
		return a.result(result, "%s is sound: %s.", dir, inWords(sound[0]))
	}
	var spaces []map[string]any
	for _, v := range sound {
		spaces = append(spaces, figures(v, "name", v.Space))
		if a.stdout.terminal {
			if err := a.result(nil, "The space %s in %s is sound: %s.", v.Space, dir, inWords(v)); err != nil {
				return err
			}
		}
	}
	if result["spaces"] = spaces; a.stdout.terminal {
		return nil
	}
	return a.printJSON(result)
}

// folderOptions are for work on a folder that no broker is serving.
func (a *app) folderOptions() broker.Options {
	return broker.Options{
		CompileGuard: wsn.CompileGuard,
		Logger:       slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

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
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent copy of a running broker",
		Long: `Save a consistent copy of a running broker: its publications, subscriptions,
cursors and webhook secrets. FILE is replaced only once the copy has been checked.
With - the copy goes to standard output.`,
		Example: `  tidings backup tidings.backup`,
		Args:    arguments("FILE"),
		RunE: c.run(func(ctx context.Context, source *client.Client, args []string) error {
			return a.backup(ctx, source, args[0])
		}),
	}
	c.addFlags(command.Flags())
	return command
}

func (a *app) backup(ctx context.Context, source *client.Client, path string) error {
	download := func(w io.Writer) error {
		backup, err := source.Backup(ctx)
		if err != nil {
			return err
		}
		defer backup.Close()
		return broker.CheckBackup(io.TeeReader(backup, w))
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
	return a.result(map[string]any{"file": path, "bytes": size}, "Saved %s to %s.", humanize.Bytes(uint64(size)), path)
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
	options := a.folderOptions()
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup",
		Long: `Make a data folder from a backup, or with - from standard input. The folder must
be empty or absent. A broker that is started on it goes on with the same
positions, subscriptions and cursors.`,
		Example: `  tidings restore tidings.backup --data restored
  tidings serve --data restored`,
		Args: arguments("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			if member.Node != "" {
				options.Cluster = &member
			}
			return a.restore(command.Context(), args[0], options)
		},
	}
	command.Flags().StringVar(&options.Dir, "data", defaultData, "the folder `DIR` to fill")
	command.Flags().StringVar(&member.Node, "node", "", "make the folder for the member `NAME` of a new cluster")
	return command
}

func (a *app) restore(ctx context.Context, path string, options broker.Options) (err error) {
	backup := a.stdin
	if path != "-" {
		if backup, err = os.Open(path); err != nil {
			return err
		}
		defer backup.Close()
	}
	if err := broker.Restore(ctx, options, backup); err != nil {
		return fmt.Errorf("restore %s: %w", path, inTermsOfFlags(err))
	}
	next := "Start the broker with: tidings serve --data " + options.Dir
	if options.Cluster != nil {
		next = fmt.Sprintf("Start all three members: this one with --data %s --node %s, and the others with empty folders.", options.Dir, options.Cluster.Node)
	}
	return a.result(map[string]any{"data": options.Dir}, "Restored. %s", next)
}

func (a *app) verifyCommand() *cobra.Command {
	options := a.folderOptions()
	command := &cobra.Command{
		Use:   "verify",
		Short: "Read all of a data folder, and name any damage",
		Long: `Read all of a data folder, which no broker may be using. If any of it is damaged,
name the ranges and exit with status 1. It works through a copy in the temporary
directory, so any user who can read the folder may run it.`,
		Example: `  tidings verify --data /var/lib/tidings`,
		Args:    arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			found, err := broker.Verify(command.Context(), options)
			if err != nil {
				return err
			}
			return a.result(
				map[string]any{"data": options.Dir, "records": found.Records, "position": found.Position, "subscriptions": found.Subscriptions},
				"%s is sound: %s, up to position %d, and %s.",
				options.Dir, counted(found.Records, "record"), found.Position, counted(found.Subscriptions, "subscription"))
		},
	}
	command.Flags().StringVar(&options.Dir, "data", defaultData, "the folder `DIR` to read")
	return command
}

// folderOptions are for work on a folder that no broker is serving.
func (a *app) folderOptions() broker.Options {
	return broker.Options{
		CompileGuard: wsn.CompileGuard,
		Logger:       slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

package store

import "golang.org/x/sys/windows"

// diskOf returns the free and total bytes of the disk that holds a folder.
func diskOf(dir string) (free, total int64, err error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var available, size uint64
	err = windows.GetDiskFreeSpaceEx(path, &available, &size, nil)
	return int64(available), int64(size), err
}

// Windows cannot sync a folder, and journals its renames.
func syncFolder(string) error { return nil }

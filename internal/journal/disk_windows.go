package journal

import "golang.org/x/sys/windows"

// disk returns the free and total bytes of the disk that holds the folder.
func (f *folder) disk() (free, total int64, err error) {
	dir, err := windows.UTF16PtrFromString(f.dir)
	if err != nil {
		return 0, 0, err
	}
	var available, size uint64
	err = windows.GetDiskFreeSpaceEx(dir, &available, &size, nil)
	return int64(available), int64(size), err
}

// Windows cannot sync a folder, and journals its renames.
func syncFolder(string) error { return nil }

//go:build !windows

package filestore

import "syscall"

func diskSpace(dir string) (free, total uint64, err error) {
	var fs syscall.Statfs_t
	err = syscall.Statfs(dir, &fs)
	//nolint:unconvert // the types differ between systems
	return uint64(fs.Bavail) * uint64(fs.Bsize), uint64(fs.Blocks) * uint64(fs.Bsize), err
}

// Package files keeps the files that tasks make, in a local folder or in
// S3-compatible storage.
//
// A file is written as a [Draft] in a local scratch folder and gets its key,
// tenant/job/task id/name, only when it is whole. The id keeps tasks apart, and
// makes a retry replace its own earlier file. A tenant or job whose name is not
// plain lower-case gets a hash added, so that no two share a folder even where
// the file system ignores case. Only keys of this shape are ever read or removed.
//
// A Store may be used concurrently, and several processes may share its folder.
package files

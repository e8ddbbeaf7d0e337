// Package powerjob turns jobs exported from PowerJob into a weir.yaml.
//
// Whatever is dropped or behaves differently is both a comment beside its job
// and a warning. Credentials become ${VARIABLES}, and are printed nowhere.
package powerjob

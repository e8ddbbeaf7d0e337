// Package manualtest holds only tests: that the manual's Go samples compile and
// that its links lead somewhere. Package config tests its YAML.
package manualtest
